module attributes {stable_mosaic.version = 15 : i64} {
  func.func @sum_cdiv(%arg0: i32, %arg1: memref<1024xi32, #tpu.memory_space<smem>>, %arg2: memref<512x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<16x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 1024>, scalar_prefetch = 1 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %0 = arith.index_cast %arg0 : i32 to index
    %1 = memref.load %arg1[%0] : memref<1024xi32, #tpu.memory_space<smem>>
    %c15_i32 = arith.constant 15 : i32
    %2 = arith.addi %1, %c15_i32 : i32
    %c16_i32 = arith.constant 16 : i32
    %3 = arith.divsi %2, %c16_i32 : i32
    %c0_i32 = arith.constant 0 : i32
    %4 = arith.subi %3, %c0_i32 : i32
    %c1_i32 = arith.constant 1 : i32
    %c1_i32_0 = arith.constant 1 : i32
    %5 = arith.subi %c1_i32, %c1_i32_0 : i32
    %6 = arith.addi %4, %5 : i32
    %c1_i32_1 = arith.constant 1 : i32
    %7 = arith.divsi %6, %c1_i32_1 : i32
    %c1_i32_2 = arith.constant 1 : i32
    %c0_i32_3 = arith.constant 0 : i32
    %c0_i32_4 = arith.constant 0 : i32
    %8 = arith.subi %7, %c0_i32_4 : i32
    %9 = arith.addi %c0_i32_4, %8 : i32
    %c1_i32_5 = arith.constant 1 : i32
    %10 = arith.divsi %8, %c1_i32_5 : i32
    %11 = arith.muli %10, %c1_i32_5 : i32
    %12 = arith.addi %c0_i32_4, %11 : i32
    %c1_i32_6 = arith.constant 1 : i32
    scf.for %arg6 = %c0_i32_4 to %12 step %c1_i32_6  : i32 {
      %13 = arith.muli %arg6, %c1_i32_2 : i32
      %14 = arith.addi %c0_i32_3, %13 : i32
      %c16_i32_8 = arith.constant 16 : i32
      %15 = arith.muli %c16_i32_8, %14 : i32
      %c0_i32_9 = arith.constant 0 : i32
      %16 = tpu.memref_slice %arg2[%15, %c0_i32_9] : memref<512x128xf32, #tpu.memory_space<any>> -> memref<16x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%16 : memref<16x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<16x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_10 = arith.constant 0 : i32
      %17 = tpu.memref_slice %arg2[%15, %c0_i32_10] : memref<512x128xf32, #tpu.memory_space<any>> -> memref<16x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%17 : memref<16x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<16x128xf32, #tpu.memory_space<vmem>>)
    }
    %c1_i32_7 = arith.constant 1 : i32
    scf.for %arg6 = %12 to %9 step %c1_i32_7  : i32 {
      %13 = arith.muli %arg6, %c1_i32_2 : i32
      %14 = arith.addi %c0_i32_3, %13 : i32
      %c16_i32_8 = arith.constant 16 : i32
      %15 = arith.muli %c16_i32_8, %14 : i32
      %c0_i32_9 = arith.constant 0 : i32
      %16 = tpu.memref_slice %arg2[%15, %c0_i32_9] : memref<512x128xf32, #tpu.memory_space<any>> -> memref<16x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%16 : memref<16x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<16x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_10 = arith.constant 0 : i32
      %17 = tpu.memref_slice %arg2[%15, %c0_i32_10] : memref<512x128xf32, #tpu.memory_space<any>> -> memref<16x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%17 : memref<16x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<16x128xf32, #tpu.memory_space<vmem>>)
    }
    return
  }
}
