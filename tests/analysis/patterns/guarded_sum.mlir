module attributes {stable_mosaic.version = 15 : i64} {
  func.func @guarded_sum(%arg0: i32, %arg1: memref<1024xi32, #tpu.memory_space<smem>>, %arg2: memref<1xi32, #tpu.memory_space<smem>>, %arg3: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<any>>, %arg5: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg6: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 1>, scalar_prefetch = 2 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0 = arith.constant 0 : index
    %0 = memref.load %arg2[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %c0_i32 = arith.constant 0 : i32
    %1 = arith.subi %0, %c0_i32 : i32
    %c1_i32 = arith.constant 1 : i32
    %c1_i32_0 = arith.constant 1 : i32
    %2 = arith.subi %c1_i32, %c1_i32_0 : i32
    %3 = arith.addi %1, %2 : i32
    %c1_i32_1 = arith.constant 1 : i32
    %4 = arith.divsi %3, %c1_i32_1 : i32
    %c1_i32_2 = arith.constant 1 : i32
    %c0_i32_3 = arith.constant 0 : i32
    %c0_i32_4 = arith.constant 0 : i32
    %5 = arith.subi %4, %c0_i32_4 : i32
    %6 = arith.addi %c0_i32_4, %5 : i32
    %c1_i32_5 = arith.constant 1 : i32
    %7 = arith.divsi %5, %c1_i32_5 : i32
    %8 = arith.muli %7, %c1_i32_5 : i32
    %9 = arith.addi %c0_i32_4, %8 : i32
    %c1_i32_6 = arith.constant 1 : i32
    scf.for %arg7 = %c0_i32_4 to %9 step %c1_i32_6  : i32 {
      %10 = arith.muli %arg7, %c1_i32_2 : i32
      %11 = arith.addi %c0_i32_3, %10 : i32
      %12 = arith.index_cast %11 : i32 to index
      %13 = memref.load %arg1[%12] : memref<1024xi32, #tpu.memory_space<smem>>
      %c0_i32_8 = arith.constant 0 : i32
      %14 = arith.subi %13, %c0_i32_8 : i32
      %c1_i32_9 = arith.constant 1 : i32
      %c1_i32_10 = arith.constant 1 : i32
      %15 = arith.subi %c1_i32_9, %c1_i32_10 : i32
      %16 = arith.addi %14, %15 : i32
      %c1_i32_11 = arith.constant 1 : i32
      %17 = arith.divsi %16, %c1_i32_11 : i32
      %c1_i32_12 = arith.constant 1 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %c0_i32_14 = arith.constant 0 : i32
      %18 = arith.subi %17, %c0_i32_14 : i32
      %19 = arith.addi %c0_i32_14, %18 : i32
      %c1_i32_15 = arith.constant 1 : i32
      %20 = arith.divsi %18, %c1_i32_15 : i32
      %21 = arith.muli %20, %c1_i32_15 : i32
      %22 = arith.addi %c0_i32_14, %21 : i32
      %c1_i32_16 = arith.constant 1 : i32
      scf.for %arg8 = %c0_i32_14 to %22 step %c1_i32_16  : i32 {
        %23 = arith.muli %arg8, %c1_i32_12 : i32
        %24 = arith.addi %c0_i32_13, %23 : i32
        %c0_i32_18 = arith.constant 0 : i32
        %c0_i32_19 = arith.constant 0 : i32
        %25 = tpu.memref_slice %arg3[%24, %c0_i32_18, %c0_i32_19] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %26 = tpu.memref_squeeze %25 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%26 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_20 = arith.constant 0 : i32
        %c0_i32_21 = arith.constant 0 : i32
        %27 = tpu.memref_slice %arg3[%24, %c0_i32_20, %c0_i32_21] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %28 = tpu.memref_squeeze %27 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%28 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
      %c1_i32_17 = arith.constant 1 : i32
      scf.for %arg8 = %22 to %19 step %c1_i32_17  : i32 {
        %23 = arith.muli %arg8, %c1_i32_12 : i32
        %24 = arith.addi %c0_i32_13, %23 : i32
        %c0_i32_18 = arith.constant 0 : i32
        %c0_i32_19 = arith.constant 0 : i32
        %25 = tpu.memref_slice %arg3[%24, %c0_i32_18, %c0_i32_19] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %26 = tpu.memref_squeeze %25 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%26 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_20 = arith.constant 0 : i32
        %c0_i32_21 = arith.constant 0 : i32
        %27 = tpu.memref_slice %arg3[%24, %c0_i32_20, %c0_i32_21] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %28 = tpu.memref_squeeze %27 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%28 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
    }
    %c1_i32_7 = arith.constant 1 : i32
    scf.for %arg7 = %9 to %6 step %c1_i32_7  : i32 {
      %10 = arith.muli %arg7, %c1_i32_2 : i32
      %11 = arith.addi %c0_i32_3, %10 : i32
      %12 = arith.index_cast %11 : i32 to index
      %13 = memref.load %arg1[%12] : memref<1024xi32, #tpu.memory_space<smem>>
      %c0_i32_8 = arith.constant 0 : i32
      %14 = arith.subi %13, %c0_i32_8 : i32
      %c1_i32_9 = arith.constant 1 : i32
      %c1_i32_10 = arith.constant 1 : i32
      %15 = arith.subi %c1_i32_9, %c1_i32_10 : i32
      %16 = arith.addi %14, %15 : i32
      %c1_i32_11 = arith.constant 1 : i32
      %17 = arith.divsi %16, %c1_i32_11 : i32
      %c1_i32_12 = arith.constant 1 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %c0_i32_14 = arith.constant 0 : i32
      %18 = arith.subi %17, %c0_i32_14 : i32
      %19 = arith.addi %c0_i32_14, %18 : i32
      %c1_i32_15 = arith.constant 1 : i32
      %20 = arith.divsi %18, %c1_i32_15 : i32
      %21 = arith.muli %20, %c1_i32_15 : i32
      %22 = arith.addi %c0_i32_14, %21 : i32
      %c1_i32_16 = arith.constant 1 : i32
      scf.for %arg8 = %c0_i32_14 to %22 step %c1_i32_16  : i32 {
        %23 = arith.muli %arg8, %c1_i32_12 : i32
        %24 = arith.addi %c0_i32_13, %23 : i32
        %c0_i32_18 = arith.constant 0 : i32
        %c0_i32_19 = arith.constant 0 : i32
        %25 = tpu.memref_slice %arg3[%24, %c0_i32_18, %c0_i32_19] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %26 = tpu.memref_squeeze %25 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%26 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_20 = arith.constant 0 : i32
        %c0_i32_21 = arith.constant 0 : i32
        %27 = tpu.memref_slice %arg3[%24, %c0_i32_20, %c0_i32_21] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %28 = tpu.memref_squeeze %27 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%28 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
      %c1_i32_17 = arith.constant 1 : i32
      scf.for %arg8 = %22 to %19 step %c1_i32_17  : i32 {
        %23 = arith.muli %arg8, %c1_i32_12 : i32
        %24 = arith.addi %c0_i32_13, %23 : i32
        %c0_i32_18 = arith.constant 0 : i32
        %c0_i32_19 = arith.constant 0 : i32
        %25 = tpu.memref_slice %arg3[%24, %c0_i32_18, %c0_i32_19] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %26 = tpu.memref_squeeze %25 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%26 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_20 = arith.constant 0 : i32
        %c0_i32_21 = arith.constant 0 : i32
        %27 = tpu.memref_slice %arg3[%24, %c0_i32_20, %c0_i32_21] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %28 = tpu.memref_squeeze %27 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%28 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
    }
    return
  }
}
