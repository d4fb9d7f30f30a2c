module attributes {stable_mosaic.version = 15 : i64} {
  func.func @heads_sum(%arg0: i32, %arg1: i32, %arg2: memref<1024xi32, #tpu.memory_space<smem>>, %arg3: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<any>>, %arg5: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg6: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>, #tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 8, 1024>, scalar_prefetch = 1 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %0 = arith.index_cast %arg1 : i32 to index
    %1 = memref.load %arg2[%0] : memref<1024xi32, #tpu.memory_space<smem>>
    %c0_i32 = arith.constant 0 : i32
    %2 = arith.subi %1, %c0_i32 : i32
    %c1_i32 = arith.constant 1 : i32
    %c1_i32_0 = arith.constant 1 : i32
    %3 = arith.subi %c1_i32, %c1_i32_0 : i32
    %4 = arith.addi %2, %3 : i32
    %c1_i32_1 = arith.constant 1 : i32
    %5 = arith.divsi %4, %c1_i32_1 : i32
    %c1_i32_2 = arith.constant 1 : i32
    %c0_i32_3 = arith.constant 0 : i32
    %c0_i32_4 = arith.constant 0 : i32
    %6 = arith.subi %5, %c0_i32_4 : i32
    %7 = arith.addi %c0_i32_4, %6 : i32
    %c1_i32_5 = arith.constant 1 : i32
    %8 = arith.divsi %6, %c1_i32_5 : i32
    %9 = arith.muli %8, %c1_i32_5 : i32
    %10 = arith.addi %c0_i32_4, %9 : i32
    %c1_i32_6 = arith.constant 1 : i32
    scf.for %arg7 = %c0_i32_4 to %10 step %c1_i32_6  : i32 {
      %11 = arith.muli %arg7, %c1_i32_2 : i32
      %12 = arith.addi %c0_i32_3, %11 : i32
      %c0_i32_8 = arith.constant 0 : i32
      %c0_i32_9 = arith.constant 0 : i32
      %13 = tpu.memref_slice %arg3[%12, %c0_i32_8, %c0_i32_9] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %14 = tpu.memref_squeeze %13 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%14 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_10 = arith.constant 0 : i32
      %c0_i32_11 = arith.constant 0 : i32
      %15 = tpu.memref_slice %arg3[%12, %c0_i32_10, %c0_i32_11] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %16 = tpu.memref_squeeze %15 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%16 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
    }
    %c1_i32_7 = arith.constant 1 : i32
    scf.for %arg7 = %10 to %7 step %c1_i32_7  : i32 {
      %11 = arith.muli %arg7, %c1_i32_2 : i32
      %12 = arith.addi %c0_i32_3, %11 : i32
      %c0_i32_8 = arith.constant 0 : i32
      %c0_i32_9 = arith.constant 0 : i32
      %13 = tpu.memref_slice %arg3[%12, %c0_i32_8, %c0_i32_9] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %14 = tpu.memref_squeeze %13 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%14 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_10 = arith.constant 0 : i32
      %c0_i32_11 = arith.constant 0 : i32
      %15 = tpu.memref_slice %arg3[%12, %c0_i32_10, %c0_i32_11] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %16 = tpu.memref_squeeze %15 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%16 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
    }
    return
  }
}
