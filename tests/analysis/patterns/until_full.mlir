module attributes {stable_mosaic.version = 15 : i64} {
  func.func @until_full(%arg0: i32, %arg1: memref<1024xi32, #tpu.memory_space<smem>>, %arg2: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 1>, scalar_prefetch = 1 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0_i32 = arith.constant 0 : i32
    %c0_i32_0 = arith.constant 0 : i32
    %0:2 = scf.while (%arg6 = %c0_i32, %arg7 = %c0_i32_0) : (i32, i32) -> (i32, i32) {
      %c1024_i32 = arith.constant 1024 : i32
      %1 = arith.cmpi slt, %arg6, %c1024_i32 : i32
      %c1997_i32 = arith.constant 1997 : i32
      %2 = arith.cmpi slt, %arg7, %c1997_i32 : i32
      %3 = arith.andi %1, %2 : i1
      scf.condition(%3) %arg6, %arg7 : i32, i32
    } do {
    ^bb0(%arg6: i32, %arg7: i32):
      %1 = arith.index_cast %arg6 : i32 to index
      %2 = memref.load %arg1[%1] : memref<1024xi32, #tpu.memory_space<smem>>
      %c0_i32_1 = arith.constant 0 : i32
      %3 = arith.subi %2, %c0_i32_1 : i32
      %c1_i32 = arith.constant 1 : i32
      %c1_i32_2 = arith.constant 1 : i32
      %4 = arith.subi %c1_i32, %c1_i32_2 : i32
      %5 = arith.addi %3, %4 : i32
      %c1_i32_3 = arith.constant 1 : i32
      %6 = arith.divsi %5, %c1_i32_3 : i32
      %c1_i32_4 = arith.constant 1 : i32
      %c0_i32_5 = arith.constant 0 : i32
      %c0_i32_6 = arith.constant 0 : i32
      %7 = arith.subi %6, %c0_i32_6 : i32
      %8 = arith.addi %c0_i32_6, %7 : i32
      %c1_i32_7 = arith.constant 1 : i32
      %9 = arith.divsi %7, %c1_i32_7 : i32
      %10 = arith.muli %9, %c1_i32_7 : i32
      %11 = arith.addi %c0_i32_6, %10 : i32
      %c1_i32_8 = arith.constant 1 : i32
      scf.for %arg8 = %c0_i32_6 to %11 step %c1_i32_8  : i32 {
        %16 = arith.muli %arg8, %c1_i32_4 : i32
        %17 = arith.addi %c0_i32_5, %16 : i32
        %18 = arith.addi %arg7, %17 : i32
        %c0_i32_11 = arith.constant 0 : i32
        %c0_i32_12 = arith.constant 0 : i32
        %19 = tpu.memref_slice %arg2[%18, %c0_i32_11, %c0_i32_12] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %20 = tpu.memref_squeeze %19 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%20 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_13 = arith.constant 0 : i32
        %c0_i32_14 = arith.constant 0 : i32
        %21 = tpu.memref_slice %arg2[%18, %c0_i32_13, %c0_i32_14] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %22 = tpu.memref_squeeze %21 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%22 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
      %c1_i32_9 = arith.constant 1 : i32
      scf.for %arg8 = %11 to %8 step %c1_i32_9  : i32 {
        %16 = arith.muli %arg8, %c1_i32_4 : i32
        %17 = arith.addi %c0_i32_5, %16 : i32
        %18 = arith.addi %arg7, %17 : i32
        %c0_i32_11 = arith.constant 0 : i32
        %c0_i32_12 = arith.constant 0 : i32
        %19 = tpu.memref_slice %arg2[%18, %c0_i32_11, %c0_i32_12] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %20 = tpu.memref_squeeze %19 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%20 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_13 = arith.constant 0 : i32
        %c0_i32_14 = arith.constant 0 : i32
        %21 = tpu.memref_slice %arg2[%18, %c0_i32_13, %c0_i32_14] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %22 = tpu.memref_squeeze %21 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%22 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
      %c1_i32_10 = arith.constant 1 : i32
      %12 = arith.addi %arg6, %c1_i32_10 : i32
      %13 = arith.index_cast %arg6 : i32 to index
      %14 = memref.load %arg1[%13] : memref<1024xi32, #tpu.memory_space<smem>>
      %15 = arith.addi %arg7, %14 : i32
      scf.yield %12, %15 : i32, i32
    }
    return
  }
}
