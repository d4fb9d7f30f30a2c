module attributes {stable_mosaic.version = 15 : i64} {
  func.func @smem_budget(%arg0: i32, %arg1: memref<2048xi32, #tpu.memory_space<smem>>, %arg2: memref<1xi32, #tpu.memory_space<smem>>, %arg3: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<any>>, %arg5: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg6: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 2048>, scalar_prefetch = 2 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %0 = arith.index_cast %arg0 : i32 to index
    %1 = memref.load %arg1[%0] : memref<2048xi32, #tpu.memory_space<smem>>
    %c0 = arith.constant 0 : index
    %2 = memref.load %arg2[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %3 = arith.minsi %1, %2 : i32
    %c0_0 = arith.constant 0 : index
    %4 = memref.load %arg2[%c0_0] : memref<1xi32, #tpu.memory_space<smem>>
    %5 = arith.subi %4, %3 : i32
    %c0_1 = arith.constant 0 : index
    %6 = memref.load %arg2[%c0_1] : memref<1xi32, #tpu.memory_space<smem>>
    memref.store %5, %arg2[%c0_1] : memref<1xi32, #tpu.memory_space<smem>>
    %c0_i32 = arith.constant 0 : i32
    %7 = arith.subi %3, %c0_i32 : i32
    %c1_i32 = arith.constant 1 : i32
    %c1_i32_2 = arith.constant 1 : i32
    %8 = arith.subi %c1_i32, %c1_i32_2 : i32
    %9 = arith.addi %7, %8 : i32
    %c1_i32_3 = arith.constant 1 : i32
    %10 = arith.divsi %9, %c1_i32_3 : i32
    %c1_i32_4 = arith.constant 1 : i32
    %c0_i32_5 = arith.constant 0 : i32
    %c0_i32_6 = arith.constant 0 : i32
    %11 = arith.subi %10, %c0_i32_6 : i32
    %12 = arith.addi %c0_i32_6, %11 : i32
    %c1_i32_7 = arith.constant 1 : i32
    %13 = arith.divsi %11, %c1_i32_7 : i32
    %14 = arith.muli %13, %c1_i32_7 : i32
    %15 = arith.addi %c0_i32_6, %14 : i32
    %c1_i32_8 = arith.constant 1 : i32
    scf.for %arg7 = %c0_i32_6 to %15 step %c1_i32_8  : i32 {
      %16 = arith.muli %arg7, %c1_i32_4 : i32
      %17 = arith.addi %c0_i32_5, %16 : i32
      %c0_i32_10 = arith.constant 0 : i32
      %c0_i32_11 = arith.constant 0 : i32
      %18 = tpu.memref_slice %arg3[%17, %c0_i32_10, %c0_i32_11] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %19 = tpu.memref_squeeze %18 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%19 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_12 = arith.constant 0 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %20 = tpu.memref_slice %arg3[%17, %c0_i32_12, %c0_i32_13] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %21 = tpu.memref_squeeze %20 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%21 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
    }
    %c1_i32_9 = arith.constant 1 : i32
    scf.for %arg7 = %15 to %12 step %c1_i32_9  : i32 {
      %16 = arith.muli %arg7, %c1_i32_4 : i32
      %17 = arith.addi %c0_i32_5, %16 : i32
      %c0_i32_10 = arith.constant 0 : i32
      %c0_i32_11 = arith.constant 0 : i32
      %18 = tpu.memref_slice %arg3[%17, %c0_i32_10, %c0_i32_11] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %19 = tpu.memref_squeeze %18 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%19 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_12 = arith.constant 0 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %20 = tpu.memref_slice %arg3[%17, %c0_i32_12, %c0_i32_13] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %21 = tpu.memref_squeeze %20 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%21 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
    }
    return
  }
}
