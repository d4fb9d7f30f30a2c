module attributes {stable_mosaic.version = 15 : i64} {
  func.func @two_ahead_grid(%arg0: i32, %arg1: memref<1xi32, #tpu.memory_space<smem>>, %arg2: memref<2048xi32, #tpu.memory_space<smem>>, %arg3: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg4: memref<2048x8x128xf32, #tpu.memory_space<any>>, %arg5: memref<4x8x128xf32, #tpu.memory_space<vmem>>, %arg6: memref<4x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg7: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 2048>, scalar_prefetch = 2 : i64, scratch_operands = 3 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0_i32 = arith.constant 0 : i32
    %0 = arith.cmpi eq, %arg0, %c0_i32 : i32
    %c0 = arith.constant 0 : index
    %1 = memref.load %arg1[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %c0_i32_0 = arith.constant 0 : i32
    %2 = arith.cmpi sgt, %1, %c0_i32_0 : i32
    %3 = arith.andi %0, %2 : i1
    %4 = arith.extui %3 : i1 to i32
    %c0_i32_1 = arith.constant 0 : i32
    %5 = arith.cmpi ne, %4, %c0_i32_1 : i32
    scf.if %5 {
      %c0_9 = arith.constant 0 : index
      %21 = memref.load %arg2[%c0_9] : memref<2048xi32, #tpu.memory_space<smem>>
      %c0_i32_10 = arith.constant 0 : i32
      %c4_i32 = arith.constant 4 : i32
      %22 = arith.remsi %c0_i32_10, %c4_i32 : i32
      %c0_i32_11 = arith.constant 0 : i32
      %c4_i32_12 = arith.constant 4 : i32
      %23 = arith.remsi %c0_i32_11, %c4_i32_12 : i32
      %24 = tpu.memref_slice %arg6[%23] : memref<4x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %25 = tpu.memref_squeeze %24 : memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %c0_i32_13 = arith.constant 0 : i32
      %c0_i32_14 = arith.constant 0 : i32
      %26 = tpu.memref_slice %arg5[%22, %c0_i32_13, %c0_i32_14] : memref<4x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %27 = tpu.memref_squeeze %26 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
      %c0_i32_15 = arith.constant 0 : i32
      %c0_i32_16 = arith.constant 0 : i32
      %28 = tpu.memref_slice %arg3[%21, %c0_i32_15, %c0_i32_16] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %29 = tpu.memref_squeeze %28 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%29 : memref<8x128xf32, #tpu.memory_space<any>>) target(%27 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%25 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
    } else {
    }
    %c0_i32_2 = arith.constant 0 : i32
    %6 = arith.cmpi eq, %arg0, %c0_i32_2 : i32
    %c0_3 = arith.constant 0 : index
    %7 = memref.load %arg1[%c0_3] : memref<1xi32, #tpu.memory_space<smem>>
    %c1_i32 = arith.constant 1 : i32
    %8 = arith.cmpi sgt, %7, %c1_i32 : i32
    %9 = arith.andi %6, %8 : i1
    %10 = arith.extui %9 : i1 to i32
    %c0_i32_4 = arith.constant 0 : i32
    %11 = arith.cmpi ne, %10, %c0_i32_4 : i32
    scf.if %11 {
      %c1 = arith.constant 1 : index
      %21 = memref.load %arg2[%c1] : memref<2048xi32, #tpu.memory_space<smem>>
      %c1_i32_9 = arith.constant 1 : i32
      %c4_i32 = arith.constant 4 : i32
      %22 = arith.remsi %c1_i32_9, %c4_i32 : i32
      %c1_i32_10 = arith.constant 1 : i32
      %c4_i32_11 = arith.constant 4 : i32
      %23 = arith.remsi %c1_i32_10, %c4_i32_11 : i32
      %24 = tpu.memref_slice %arg6[%23] : memref<4x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %25 = tpu.memref_squeeze %24 : memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %c0_i32_12 = arith.constant 0 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %26 = tpu.memref_slice %arg5[%22, %c0_i32_12, %c0_i32_13] : memref<4x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %27 = tpu.memref_squeeze %26 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
      %c0_i32_14 = arith.constant 0 : i32
      %c0_i32_15 = arith.constant 0 : i32
      %28 = tpu.memref_slice %arg3[%21, %c0_i32_14, %c0_i32_15] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %29 = tpu.memref_squeeze %28 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%29 : memref<8x128xf32, #tpu.memory_space<any>>) target(%27 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%25 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
    } else {
    }
    %c2_i32 = arith.constant 2 : i32
    %12 = arith.addi %arg0, %c2_i32 : i32
    %c0_5 = arith.constant 0 : index
    %13 = memref.load %arg1[%c0_5] : memref<1xi32, #tpu.memory_space<smem>>
    %14 = arith.cmpi slt, %12, %13 : i32
    %15 = arith.extui %14 : i1 to i32
    %c0_i32_6 = arith.constant 0 : i32
    %16 = arith.cmpi ne, %15, %c0_i32_6 : i32
    scf.if %16 {
      %c2_i32_9 = arith.constant 2 : i32
      %21 = arith.addi %arg0, %c2_i32_9 : i32
      %22 = arith.index_cast %21 : i32 to index
      %23 = memref.load %arg2[%22] : memref<2048xi32, #tpu.memory_space<smem>>
      %c4_i32 = arith.constant 4 : i32
      %24 = arith.remsi %21, %c4_i32 : i32
      %c4_i32_10 = arith.constant 4 : i32
      %25 = arith.remsi %21, %c4_i32_10 : i32
      %26 = tpu.memref_slice %arg6[%25] : memref<4x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %27 = tpu.memref_squeeze %26 : memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %c0_i32_11 = arith.constant 0 : i32
      %c0_i32_12 = arith.constant 0 : i32
      %28 = tpu.memref_slice %arg5[%24, %c0_i32_11, %c0_i32_12] : memref<4x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %29 = tpu.memref_squeeze %28 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
      %c0_i32_13 = arith.constant 0 : i32
      %c0_i32_14 = arith.constant 0 : i32
      %30 = tpu.memref_slice %arg3[%23, %c0_i32_13, %c0_i32_14] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %31 = tpu.memref_squeeze %30 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%31 : memref<8x128xf32, #tpu.memory_space<any>>) target(%29 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%27 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
    } else {
    }
    %c0_7 = arith.constant 0 : index
    %17 = memref.load %arg1[%c0_7] : memref<1xi32, #tpu.memory_space<smem>>
    %18 = arith.cmpi slt, %arg0, %17 : i32
    %19 = arith.extui %18 : i1 to i32
    %c0_i32_8 = arith.constant 0 : i32
    %20 = arith.cmpi ne, %19, %c0_i32_8 : i32
    scf.if %20 {
      %21 = arith.index_cast %arg0 : i32 to index
      %22 = memref.load %arg2[%21] : memref<2048xi32, #tpu.memory_space<smem>>
      %c4_i32 = arith.constant 4 : i32
      %23 = arith.remsi %arg0, %c4_i32 : i32
      %c4_i32_9 = arith.constant 4 : i32
      %24 = arith.remsi %arg0, %c4_i32_9 : i32
      %25 = tpu.memref_slice %arg6[%24] : memref<4x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %26 = tpu.memref_squeeze %25 : memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %c0_i32_10 = arith.constant 0 : i32
      %c0_i32_11 = arith.constant 0 : i32
      %27 = tpu.memref_slice %arg5[%23, %c0_i32_10, %c0_i32_11] : memref<4x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %28 = tpu.memref_squeeze %27 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
      %c0_i32_12 = arith.constant 0 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %29 = tpu.memref_slice %arg3[%22, %c0_i32_12, %c0_i32_13] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %30 = tpu.memref_squeeze %29 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%26 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%30 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%28 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      %c4_i32_14 = arith.constant 4 : i32
      %31 = arith.remsi %arg0, %c4_i32_14 : i32
      %c0_i32_15 = arith.constant 0 : i32
      %c0_i32_16 = arith.constant 0 : i32
      %32 = tpu.memref_slice %arg4[%arg0, %c0_i32_15, %c0_i32_16] : memref<2048x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %33 = tpu.memref_squeeze %32 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      %c0_i32_17 = arith.constant 0 : i32
      %c0_i32_18 = arith.constant 0 : i32
      %34 = tpu.memref_slice %arg5[%31, %c0_i32_17, %c0_i32_18] : memref<4x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %35 = tpu.memref_squeeze %34 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
      tpu.enqueue_dma source(%35 : memref<8x128xf32, #tpu.memory_space<vmem>>) target(%33 : memref<8x128xf32, #tpu.memory_space<any>>) target_semaphore(%arg7 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_19 = arith.constant 0 : i32
      %c0_i32_20 = arith.constant 0 : i32
      %36 = tpu.memref_slice %arg4[%arg0, %c0_i32_19, %c0_i32_20] : memref<2048x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %37 = tpu.memref_squeeze %36 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      %c0_i32_21 = arith.constant 0 : i32
      %c0_i32_22 = arith.constant 0 : i32
      %38 = tpu.memref_slice %arg5[%31, %c0_i32_21, %c0_i32_22] : memref<4x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %39 = tpu.memref_squeeze %38 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
      tpu.wait_dma2 semaphore(%arg7 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%39 : memref<8x128xf32, #tpu.memory_space<vmem>>) dst(%37 : memref<8x128xf32, #tpu.memory_space<any>>)
    } else {
    }
    return
  }
}
