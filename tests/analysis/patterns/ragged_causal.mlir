module attributes {stable_mosaic.version = 15 : i64} {
  func.func @ragged_causal(%arg0: i32, %arg1: memref<1025xi32, #tpu.memory_space<smem>>, %arg2: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 1024>, scalar_prefetch = 1 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c1_i32 = arith.constant 1 : i32
    %0 = arith.addi %arg0, %c1_i32 : i32
    %1 = arith.index_cast %0 : i32 to index
    %2 = memref.load %arg1[%1] : memref<1025xi32, #tpu.memory_space<smem>>
    %3 = arith.index_cast %arg0 : i32 to index
    %4 = memref.load %arg1[%3] : memref<1025xi32, #tpu.memory_space<smem>>
    %5 = arith.subi %2, %4 : i32
    %c0_i32 = arith.constant 0 : i32
    %6 = arith.subi %5, %c0_i32 : i32
    %c1_i32_0 = arith.constant 1 : i32
    %c1_i32_1 = arith.constant 1 : i32
    %7 = arith.subi %c1_i32_0, %c1_i32_1 : i32
    %8 = arith.addi %6, %7 : i32
    %c1_i32_2 = arith.constant 1 : i32
    %9 = arith.divsi %8, %c1_i32_2 : i32
    %c1_i32_3 = arith.constant 1 : i32
    %c0_i32_4 = arith.constant 0 : i32
    %c0_i32_5 = arith.constant 0 : i32
    %10 = arith.subi %9, %c0_i32_5 : i32
    %11 = arith.addi %c0_i32_5, %10 : i32
    %c1_i32_6 = arith.constant 1 : i32
    %12 = arith.divsi %10, %c1_i32_6 : i32
    %13 = arith.muli %12, %c1_i32_6 : i32
    %14 = arith.addi %c0_i32_5, %13 : i32
    %c1_i32_7 = arith.constant 1 : i32
    scf.for %arg6 = %c0_i32_5 to %14 step %c1_i32_7  : i32 {
      %15 = arith.muli %arg6, %c1_i32_3 : i32
      %16 = arith.addi %c0_i32_4, %15 : i32
      %c1_i32_9 = arith.constant 1 : i32
      %17 = arith.addi %16, %c1_i32_9 : i32
      %c0_i32_10 = arith.constant 0 : i32
      %18 = arith.subi %17, %c0_i32_10 : i32
      %c1_i32_11 = arith.constant 1 : i32
      %c1_i32_12 = arith.constant 1 : i32
      %19 = arith.subi %c1_i32_11, %c1_i32_12 : i32
      %20 = arith.addi %18, %19 : i32
      %c1_i32_13 = arith.constant 1 : i32
      %21 = arith.divsi %20, %c1_i32_13 : i32
      %c1_i32_14 = arith.constant 1 : i32
      %c0_i32_15 = arith.constant 0 : i32
      %c0_i32_16 = arith.constant 0 : i32
      %22 = arith.subi %21, %c0_i32_16 : i32
      %23 = arith.addi %c0_i32_16, %22 : i32
      %c1_i32_17 = arith.constant 1 : i32
      %24 = arith.divsi %22, %c1_i32_17 : i32
      %25 = arith.muli %24, %c1_i32_17 : i32
      %26 = arith.addi %c0_i32_16, %25 : i32
      %c1_i32_18 = arith.constant 1 : i32
      scf.for %arg7 = %c0_i32_16 to %26 step %c1_i32_18  : i32 {
        %27 = arith.muli %arg7, %c1_i32_14 : i32
        %28 = arith.addi %c0_i32_15, %27 : i32
        %c0_i32_20 = arith.constant 0 : i32
        %c0_i32_21 = arith.constant 0 : i32
        %29 = tpu.memref_slice %arg2[%28, %c0_i32_20, %c0_i32_21] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %30 = tpu.memref_squeeze %29 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%30 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_22 = arith.constant 0 : i32
        %c0_i32_23 = arith.constant 0 : i32
        %31 = tpu.memref_slice %arg2[%28, %c0_i32_22, %c0_i32_23] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %32 = tpu.memref_squeeze %31 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%32 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
      %c1_i32_19 = arith.constant 1 : i32
      scf.for %arg7 = %26 to %23 step %c1_i32_19  : i32 {
        %27 = arith.muli %arg7, %c1_i32_14 : i32
        %28 = arith.addi %c0_i32_15, %27 : i32
        %c0_i32_20 = arith.constant 0 : i32
        %c0_i32_21 = arith.constant 0 : i32
        %29 = tpu.memref_slice %arg2[%28, %c0_i32_20, %c0_i32_21] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %30 = tpu.memref_squeeze %29 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%30 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_22 = arith.constant 0 : i32
        %c0_i32_23 = arith.constant 0 : i32
        %31 = tpu.memref_slice %arg2[%28, %c0_i32_22, %c0_i32_23] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %32 = tpu.memref_squeeze %31 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%32 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
    }
    %c1_i32_8 = arith.constant 1 : i32
    scf.for %arg6 = %14 to %11 step %c1_i32_8  : i32 {
      %15 = arith.muli %arg6, %c1_i32_3 : i32
      %16 = arith.addi %c0_i32_4, %15 : i32
      %c1_i32_9 = arith.constant 1 : i32
      %17 = arith.addi %16, %c1_i32_9 : i32
      %c0_i32_10 = arith.constant 0 : i32
      %18 = arith.subi %17, %c0_i32_10 : i32
      %c1_i32_11 = arith.constant 1 : i32
      %c1_i32_12 = arith.constant 1 : i32
      %19 = arith.subi %c1_i32_11, %c1_i32_12 : i32
      %20 = arith.addi %18, %19 : i32
      %c1_i32_13 = arith.constant 1 : i32
      %21 = arith.divsi %20, %c1_i32_13 : i32
      %c1_i32_14 = arith.constant 1 : i32
      %c0_i32_15 = arith.constant 0 : i32
      %c0_i32_16 = arith.constant 0 : i32
      %22 = arith.subi %21, %c0_i32_16 : i32
      %23 = arith.addi %c0_i32_16, %22 : i32
      %c1_i32_17 = arith.constant 1 : i32
      %24 = arith.divsi %22, %c1_i32_17 : i32
      %25 = arith.muli %24, %c1_i32_17 : i32
      %26 = arith.addi %c0_i32_16, %25 : i32
      %c1_i32_18 = arith.constant 1 : i32
      scf.for %arg7 = %c0_i32_16 to %26 step %c1_i32_18  : i32 {
        %27 = arith.muli %arg7, %c1_i32_14 : i32
        %28 = arith.addi %c0_i32_15, %27 : i32
        %c0_i32_20 = arith.constant 0 : i32
        %c0_i32_21 = arith.constant 0 : i32
        %29 = tpu.memref_slice %arg2[%28, %c0_i32_20, %c0_i32_21] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %30 = tpu.memref_squeeze %29 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%30 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_22 = arith.constant 0 : i32
        %c0_i32_23 = arith.constant 0 : i32
        %31 = tpu.memref_slice %arg2[%28, %c0_i32_22, %c0_i32_23] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %32 = tpu.memref_squeeze %31 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%32 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
      %c1_i32_19 = arith.constant 1 : i32
      scf.for %arg7 = %26 to %23 step %c1_i32_19  : i32 {
        %27 = arith.muli %arg7, %c1_i32_14 : i32
        %28 = arith.addi %c0_i32_15, %27 : i32
        %c0_i32_20 = arith.constant 0 : i32
        %c0_i32_21 = arith.constant 0 : i32
        %29 = tpu.memref_slice %arg2[%28, %c0_i32_20, %c0_i32_21] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %30 = tpu.memref_squeeze %29 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%30 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_22 = arith.constant 0 : i32
        %c0_i32_23 = arith.constant 0 : i32
        %31 = tpu.memref_slice %arg2[%28, %c0_i32_22, %c0_i32_23] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %32 = tpu.memref_squeeze %31 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%32 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
    }
    return
  }
}
