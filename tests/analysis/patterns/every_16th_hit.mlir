module attributes {stable_mosaic.version = 15 : i64} {
  func.func @every_16th_hit(%arg0: i32, %arg1: memref<2048xi32, #tpu.memory_space<smem>>, %arg2: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg6: memref<1xi32, #tpu.memory_space<smem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 2048>, scalar_prefetch = 1 : i64, scratch_operands = 3 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0_i32 = arith.constant 0 : i32
    %0 = arith.cmpi eq, %arg0, %c0_i32 : i32
    %1 = arith.extui %0 : i1 to i32
    %c0_i32_0 = arith.constant 0 : i32
    %2 = arith.cmpi ne, %1, %c0_i32_0 : i32
    scf.if %2 {
      %c0_i32_5 = arith.constant 0 : i32
      %c0_6 = arith.constant 0 : index
      %14 = memref.load %arg6[%c0_6] : memref<1xi32, #tpu.memory_space<smem>>
      memref.store %c0_i32_5, %arg6[%c0_6] : memref<1xi32, #tpu.memory_space<smem>>
    } else {
    }
    %c0 = arith.constant 0 : index
    %3 = memref.load %arg6[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %4 = arith.index_cast %arg0 : i32 to index
    %5 = memref.load %arg1[%4] : memref<2048xi32, #tpu.memory_space<smem>>
    %c0_i32_1 = arith.constant 0 : i32
    %6 = arith.cmpi sgt, %5, %c0_i32_1 : i32
    %7 = arith.extui %6 : i1 to i32
    %8 = arith.addi %3, %7 : i32
    %c0_2 = arith.constant 0 : index
    %9 = memref.load %arg6[%c0_2] : memref<1xi32, #tpu.memory_space<smem>>
    memref.store %8, %arg6[%c0_2] : memref<1xi32, #tpu.memory_space<smem>>
    %c0_3 = arith.constant 0 : index
    %10 = memref.load %arg6[%c0_3] : memref<1xi32, #tpu.memory_space<smem>>
    %c16_i32 = arith.constant 16 : i32
    %11 = arith.cmpi eq, %10, %c16_i32 : i32
    %12 = arith.extui %11 : i1 to i32
    %c0_i32_4 = arith.constant 0 : i32
    %13 = arith.cmpi ne, %12, %c0_i32_4 : i32
    scf.if %13 {
      %c0_i32_5 = arith.constant 0 : i32
      %c0_i32_6 = arith.constant 0 : i32
      %14 = tpu.memref_slice %arg2[%arg0, %c0_i32_5, %c0_i32_6] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %15 = tpu.memref_squeeze %14 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%15 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_7 = arith.constant 0 : i32
      %c0_i32_8 = arith.constant 0 : i32
      %16 = tpu.memref_slice %arg2[%arg0, %c0_i32_7, %c0_i32_8] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %17 = tpu.memref_squeeze %16 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%17 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      %c0_i32_9 = arith.constant 0 : i32
      %c0_10 = arith.constant 0 : index
      %18 = memref.load %arg6[%c0_10] : memref<1xi32, #tpu.memory_space<smem>>
      memref.store %c0_i32_9, %arg6[%c0_10] : memref<1xi32, #tpu.memory_space<smem>>
    } else {
    }
    return
  }
}
