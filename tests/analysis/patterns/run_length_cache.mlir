module attributes {stable_mosaic.version = 15 : i64} {
  func.func @run_length_cache(%arg0: i32, %arg1: memref<2048xi32, #tpu.memory_space<smem>>, %arg2: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg6: memref<1xi32, #tpu.memory_space<smem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 2048>, scalar_prefetch = 1 : i64, scratch_operands = 3 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0_i32 = arith.constant 0 : i32
    %0 = arith.cmpi eq, %arg0, %c0_i32 : i32
    %1 = arith.index_cast %arg0 : i32 to index
    %2 = memref.load %arg1[%1] : memref<2048xi32, #tpu.memory_space<smem>>
    %c0 = arith.constant 0 : index
    %3 = memref.load %arg6[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %4 = arith.cmpi ne, %2, %3 : i32
    %5 = arith.ori %0, %4 : i1
    %6 = arith.extui %5 : i1 to i32
    %c0_i32_0 = arith.constant 0 : i32
    %7 = arith.cmpi ne, %6, %c0_i32_0 : i32
    scf.if %7 {
      %8 = arith.index_cast %arg0 : i32 to index
      %9 = memref.load %arg1[%8] : memref<2048xi32, #tpu.memory_space<smem>>
      %c0_i32_1 = arith.constant 0 : i32
      %c0_i32_2 = arith.constant 0 : i32
      %10 = tpu.memref_slice %arg2[%9, %c0_i32_1, %c0_i32_2] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %11 = tpu.memref_squeeze %10 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%11 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_3 = arith.constant 0 : i32
      %c0_i32_4 = arith.constant 0 : i32
      %12 = tpu.memref_slice %arg2[%9, %c0_i32_3, %c0_i32_4] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %13 = tpu.memref_squeeze %12 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%13 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      %14 = arith.index_cast %arg0 : i32 to index
      %15 = memref.load %arg1[%14] : memref<2048xi32, #tpu.memory_space<smem>>
      %c0_5 = arith.constant 0 : index
      %16 = memref.load %arg6[%c0_5] : memref<1xi32, #tpu.memory_space<smem>>
      memref.store %15, %arg6[%c0_5] : memref<1xi32, #tpu.memory_space<smem>>
    } else {
    }
    return
  }
}
