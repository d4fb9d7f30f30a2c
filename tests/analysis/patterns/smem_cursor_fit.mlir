module attributes {stable_mosaic.version = 15 : i64} {
  func.func @smem_cursor_fit(%arg0: i32, %arg1: memref<2048xi32, #tpu.memory_space<smem>>, %arg2: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg6: memref<1xi32, #tpu.memory_space<smem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 2048>, scalar_prefetch = 1 : i64, scratch_operands = 3 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0_i32 = arith.constant 0 : i32
    %0 = arith.cmpi eq, %arg0, %c0_i32 : i32
    %1 = arith.extui %0 : i1 to i32
    %c0_i32_0 = arith.constant 0 : i32
    %2 = arith.cmpi ne, %1, %c0_i32_0 : i32
    scf.if %2 {
      %c0_i32_2 = arith.constant 0 : i32
      %c0_3 = arith.constant 0 : index
      %10 = memref.load %arg6[%c0_3] : memref<1xi32, #tpu.memory_space<smem>>
      memref.store %c0_i32_2, %arg6[%c0_3] : memref<1xi32, #tpu.memory_space<smem>>
    } else {
    }
    %3 = arith.index_cast %arg0 : i32 to index
    %4 = memref.load %arg1[%3] : memref<2048xi32, #tpu.memory_space<smem>>
    %c0 = arith.constant 0 : index
    %5 = memref.load %arg6[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %6 = arith.addi %5, %4 : i32
    %c4096_i32 = arith.constant 4096 : i32
    %7 = arith.cmpi sle, %6, %c4096_i32 : i32
    %8 = arith.extui %7 : i1 to i32
    %c0_i32_1 = arith.constant 0 : i32
    %9 = arith.cmpi ne, %8, %c0_i32_1 : i32
    scf.if %9 {
      %c0_i32_2 = arith.constant 0 : i32
      %10 = arith.subi %4, %c0_i32_2 : i32
      %c1_i32 = arith.constant 1 : i32
      %c1_i32_3 = arith.constant 1 : i32
      %11 = arith.subi %c1_i32, %c1_i32_3 : i32
      %12 = arith.addi %10, %11 : i32
      %c1_i32_4 = arith.constant 1 : i32
      %13 = arith.divsi %12, %c1_i32_4 : i32
      %c1_i32_5 = arith.constant 1 : i32
      %c0_i32_6 = arith.constant 0 : i32
      %c0_i32_7 = arith.constant 0 : i32
      %14 = arith.subi %13, %c0_i32_7 : i32
      %15 = arith.addi %c0_i32_7, %14 : i32
      %c1_i32_8 = arith.constant 1 : i32
      %16 = arith.divsi %14, %c1_i32_8 : i32
      %17 = arith.muli %16, %c1_i32_8 : i32
      %18 = arith.addi %c0_i32_7, %17 : i32
      %c1_i32_9 = arith.constant 1 : i32
      scf.for %arg7 = %c0_i32_7 to %18 step %c1_i32_9  : i32 {
        %21 = arith.muli %arg7, %c1_i32_5 : i32
        %22 = arith.addi %c0_i32_6, %21 : i32
        %23 = arith.addi %5, %22 : i32
        %c0_i32_12 = arith.constant 0 : i32
        %c0_i32_13 = arith.constant 0 : i32
        %24 = tpu.memref_slice %arg2[%23, %c0_i32_12, %c0_i32_13] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %25 = tpu.memref_squeeze %24 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%25 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_14 = arith.constant 0 : i32
        %c0_i32_15 = arith.constant 0 : i32
        %26 = tpu.memref_slice %arg2[%23, %c0_i32_14, %c0_i32_15] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %27 = tpu.memref_squeeze %26 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%27 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
      %c1_i32_10 = arith.constant 1 : i32
      scf.for %arg7 = %18 to %15 step %c1_i32_10  : i32 {
        %21 = arith.muli %arg7, %c1_i32_5 : i32
        %22 = arith.addi %c0_i32_6, %21 : i32
        %23 = arith.addi %5, %22 : i32
        %c0_i32_12 = arith.constant 0 : i32
        %c0_i32_13 = arith.constant 0 : i32
        %24 = tpu.memref_slice %arg2[%23, %c0_i32_12, %c0_i32_13] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %25 = tpu.memref_squeeze %24 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%25 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_14 = arith.constant 0 : i32
        %c0_i32_15 = arith.constant 0 : i32
        %26 = tpu.memref_slice %arg2[%23, %c0_i32_14, %c0_i32_15] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %27 = tpu.memref_squeeze %26 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%27 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
      %19 = arith.addi %5, %4 : i32
      %c0_11 = arith.constant 0 : index
      %20 = memref.load %arg6[%c0_11] : memref<1xi32, #tpu.memory_space<smem>>
      memref.store %19, %arg6[%c0_11] : memref<1xi32, #tpu.memory_space<smem>>
    } else {
    }
    return
  }
}
