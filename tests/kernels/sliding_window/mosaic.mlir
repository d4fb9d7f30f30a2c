module attributes {stable_mosaic.version = 15 : i64} {
  func.func @sliding_window(%arg0: i32, %arg1: memref<1xi32, #tpu.memory_space<smem>>, %arg2: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 2048>, scalar_prefetch = 1 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0 = arith.constant 0 : index
    %0 = memref.load %arg1[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %1 = arith.subi %arg0, %0 : i32
    %c1_i32 = arith.constant 1 : i32
    %2 = arith.addi %1, %c1_i32 : i32
    %c0_i32 = arith.constant 0 : i32
    %3 = arith.maxsi %2, %c0_i32 : i32
    %c1_i32_0 = arith.constant 1 : i32
    %4 = arith.addi %arg0, %c1_i32_0 : i32
    %5 = arith.subi %4, %3 : i32
    %c1_i32_1 = arith.constant 1 : i32
    %c1_i32_2 = arith.constant 1 : i32
    %6 = arith.subi %c1_i32_1, %c1_i32_2 : i32
    %7 = arith.addi %5, %6 : i32
    %c1_i32_3 = arith.constant 1 : i32
    %8 = arith.divsi %7, %c1_i32_3 : i32
    %c1_i32_4 = arith.constant 1 : i32
    %c0_i32_5 = arith.constant 0 : i32
    %9 = arith.subi %8, %c0_i32_5 : i32
    %10 = arith.addi %c0_i32_5, %9 : i32
    %c1_i32_6 = arith.constant 1 : i32
    %11 = arith.divsi %9, %c1_i32_6 : i32
    %12 = arith.muli %11, %c1_i32_6 : i32
    %13 = arith.addi %c0_i32_5, %12 : i32
    %c1_i32_7 = arith.constant 1 : i32
    scf.for %arg6 = %c0_i32_5 to %13 step %c1_i32_7  : i32 {
      %14 = arith.muli %arg6, %c1_i32_4 : i32
      %15 = arith.addi %3, %14 : i32
      %c0_i32_9 = arith.constant 0 : i32
      %c0_i32_10 = arith.constant 0 : i32
      %16 = tpu.memref_slice %arg2[%15, %c0_i32_9, %c0_i32_10] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %17 = tpu.memref_squeeze %16 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%17 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_11 = arith.constant 0 : i32
      %c0_i32_12 = arith.constant 0 : i32
      %18 = tpu.memref_slice %arg2[%15, %c0_i32_11, %c0_i32_12] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %19 = tpu.memref_squeeze %18 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%19 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
    }
    %c1_i32_8 = arith.constant 1 : i32
    scf.for %arg6 = %13 to %10 step %c1_i32_8  : i32 {
      %14 = arith.muli %arg6, %c1_i32_4 : i32
      %15 = arith.addi %3, %14 : i32
      %c0_i32_9 = arith.constant 0 : i32
      %c0_i32_10 = arith.constant 0 : i32
      %16 = tpu.memref_slice %arg2[%15, %c0_i32_9, %c0_i32_10] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %17 = tpu.memref_squeeze %16 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%17 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_11 = arith.constant 0 : i32
      %c0_i32_12 = arith.constant 0 : i32
      %18 = tpu.memref_slice %arg2[%15, %c0_i32_11, %c0_i32_12] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %19 = tpu.memref_squeeze %18 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%19 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
    }
    return
  }
}
