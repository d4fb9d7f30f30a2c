module attributes {stable_mosaic.version = 15 : i64} {
  func.func @cross_prefetch(%arg0: i32, %arg1: memref<1024xi32, #tpu.memory_space<smem>>, %arg2: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<2x8x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg6: memref<1xi32, #tpu.memory_space<smem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 1024>, scalar_prefetch = 1 : i64, scratch_operands = 3 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %0 = arith.index_cast %arg0 : i32 to index
    %1 = memref.load %arg1[%0] : memref<1024xi32, #tpu.memory_space<smem>>
    %c15_i32 = arith.constant 15 : i32
    %2 = arith.addi %1, %c15_i32 : i32
    %c16_i32 = arith.constant 16 : i32
    %3 = arith.divsi %2, %c16_i32 : i32
    %c0_i32 = arith.constant 0 : i32
    %4 = arith.cmpi eq, %arg0, %c0_i32 : i32
    %5 = arith.extui %4 : i1 to i32
    %c0_i32_0 = arith.constant 0 : i32
    %6 = arith.cmpi ne, %5, %c0_i32_0 : i32
    scf.if %6 {
      %c0_i32_10 = arith.constant 0 : i32
      %c0 = arith.constant 0 : index
      %16 = memref.load %arg6[%c0] : memref<1xi32, #tpu.memory_space<smem>>
      memref.store %c0_i32_10, %arg6[%c0] : memref<1xi32, #tpu.memory_space<smem>>
      %c0_i32_11 = arith.constant 0 : i32
      %c0_i32_12 = arith.constant 0 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %17 = tpu.memref_slice %arg5[%c0_i32_13] : memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %18 = tpu.memref_squeeze %17 : memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %c0_i32_14 = arith.constant 0 : i32
      %c0_i32_15 = arith.constant 0 : i32
      %19 = tpu.memref_slice %arg4[%c0_i32_12, %c0_i32_14, %c0_i32_15] : memref<2x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %20 = tpu.memref_squeeze %19 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
      %c0_i32_16 = arith.constant 0 : i32
      %c0_i32_17 = arith.constant 0 : i32
      %21 = tpu.memref_slice %arg2[%c0_i32_11, %c0_i32_16, %c0_i32_17] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %22 = tpu.memref_squeeze %21 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%22 : memref<8x128xf32, #tpu.memory_space<any>>) target(%20 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%18 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
    } else {
    }
    %c0_i32_1 = arith.constant 0 : i32
    %7 = arith.subi %3, %c0_i32_1 : i32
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
      %c0 = arith.constant 0 : index
      %18 = memref.load %arg6[%c0] : memref<1xi32, #tpu.memory_space<smem>>
      %c1_i32_10 = arith.constant 1 : i32
      %19 = arith.addi %17, %c1_i32_10 : i32
      %20 = arith.cmpi slt, %19, %3 : i32
      %c1023_i32 = arith.constant 1023 : i32
      %21 = arith.cmpi slt, %arg0, %c1023_i32 : i32
      %22 = arith.ori %20, %21 : i1
      %23 = arith.extui %22 : i1 to i32
      %c0_i32_11 = arith.constant 0 : i32
      %24 = arith.cmpi ne, %23, %c0_i32_11 : i32
      scf.if %24 {
        %c1_i32_18 = arith.constant 1 : i32
        %33 = arith.addi %17, %c1_i32_18 : i32
        %34 = arith.cmpi slt, %33, %3 : i32
        %c1_i32_19 = arith.constant 1 : i32
        %35 = arith.addi %17, %c1_i32_19 : i32
        %c0_i32_20 = arith.constant 0 : i32
        %36 = arith.select %34, %35, %c0_i32_20 : i32
        %c1_i32_21 = arith.constant 1 : i32
        %37 = arith.subi %c1_i32_21, %18 : i32
        %38 = tpu.memref_slice %arg5[%37] : memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %39 = tpu.memref_squeeze %38 : memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %c0_i32_22 = arith.constant 0 : i32
        %c0_i32_23 = arith.constant 0 : i32
        %40 = tpu.memref_slice %arg4[%37, %c0_i32_22, %c0_i32_23] : memref<2x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
        %41 = tpu.memref_squeeze %40 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
        %c0_i32_24 = arith.constant 0 : i32
        %c0_i32_25 = arith.constant 0 : i32
        %42 = tpu.memref_slice %arg2[%36, %c0_i32_24, %c0_i32_25] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %43 = tpu.memref_squeeze %42 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%43 : memref<8x128xf32, #tpu.memory_space<any>>) target(%41 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%39 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      } else {
      }
      %25 = tpu.memref_slice %arg5[%18] : memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %26 = tpu.memref_squeeze %25 : memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %c0_i32_12 = arith.constant 0 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %27 = tpu.memref_slice %arg4[%18, %c0_i32_12, %c0_i32_13] : memref<2x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %28 = tpu.memref_squeeze %27 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
      %c0_i32_14 = arith.constant 0 : i32
      %c0_i32_15 = arith.constant 0 : i32
      %29 = tpu.memref_slice %arg2[%17, %c0_i32_14, %c0_i32_15] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %30 = tpu.memref_squeeze %29 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%26 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%30 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%28 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      %c1_i32_16 = arith.constant 1 : i32
      %31 = arith.subi %c1_i32_16, %18 : i32
      %c0_17 = arith.constant 0 : index
      %32 = memref.load %arg6[%c0_17] : memref<1xi32, #tpu.memory_space<smem>>
      memref.store %31, %arg6[%c0_17] : memref<1xi32, #tpu.memory_space<smem>>
    }
    %c1_i32_9 = arith.constant 1 : i32
    scf.for %arg7 = %15 to %12 step %c1_i32_9  : i32 {
      %16 = arith.muli %arg7, %c1_i32_4 : i32
      %17 = arith.addi %c0_i32_5, %16 : i32
      %c0 = arith.constant 0 : index
      %18 = memref.load %arg6[%c0] : memref<1xi32, #tpu.memory_space<smem>>
      %c1_i32_10 = arith.constant 1 : i32
      %19 = arith.addi %17, %c1_i32_10 : i32
      %20 = arith.cmpi slt, %19, %3 : i32
      %c1023_i32 = arith.constant 1023 : i32
      %21 = arith.cmpi slt, %arg0, %c1023_i32 : i32
      %22 = arith.ori %20, %21 : i1
      %23 = arith.extui %22 : i1 to i32
      %c0_i32_11 = arith.constant 0 : i32
      %24 = arith.cmpi ne, %23, %c0_i32_11 : i32
      scf.if %24 {
        %c1_i32_18 = arith.constant 1 : i32
        %33 = arith.addi %17, %c1_i32_18 : i32
        %34 = arith.cmpi slt, %33, %3 : i32
        %c1_i32_19 = arith.constant 1 : i32
        %35 = arith.addi %17, %c1_i32_19 : i32
        %c0_i32_20 = arith.constant 0 : i32
        %36 = arith.select %34, %35, %c0_i32_20 : i32
        %c1_i32_21 = arith.constant 1 : i32
        %37 = arith.subi %c1_i32_21, %18 : i32
        %38 = tpu.memref_slice %arg5[%37] : memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %39 = tpu.memref_squeeze %38 : memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %c0_i32_22 = arith.constant 0 : i32
        %c0_i32_23 = arith.constant 0 : i32
        %40 = tpu.memref_slice %arg4[%37, %c0_i32_22, %c0_i32_23] : memref<2x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
        %41 = tpu.memref_squeeze %40 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
        %c0_i32_24 = arith.constant 0 : i32
        %c0_i32_25 = arith.constant 0 : i32
        %42 = tpu.memref_slice %arg2[%36, %c0_i32_24, %c0_i32_25] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %43 = tpu.memref_squeeze %42 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%43 : memref<8x128xf32, #tpu.memory_space<any>>) target(%41 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%39 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      } else {
      }
      %25 = tpu.memref_slice %arg5[%18] : memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %26 = tpu.memref_squeeze %25 : memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>> -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %c0_i32_12 = arith.constant 0 : i32
      %c0_i32_13 = arith.constant 0 : i32
      %27 = tpu.memref_slice %arg4[%18, %c0_i32_12, %c0_i32_13] : memref<2x8x128xf32, #tpu.memory_space<vmem>> -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %28 = tpu.memref_squeeze %27 : memref<1x8x128xf32, #tpu.memory_space<vmem>> -> memref<8x128xf32, #tpu.memory_space<vmem>>
      %c0_i32_14 = arith.constant 0 : i32
      %c0_i32_15 = arith.constant 0 : i32
      %29 = tpu.memref_slice %arg2[%17, %c0_i32_14, %c0_i32_15] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %30 = tpu.memref_squeeze %29 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%26 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%30 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%28 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      %c1_i32_16 = arith.constant 1 : i32
      %31 = arith.subi %c1_i32_16, %18 : i32
      %c0_17 = arith.constant 0 : index
      %32 = memref.load %arg6[%c0_17] : memref<1xi32, #tpu.memory_space<smem>>
      memref.store %31, %arg6[%c0_17] : memref<1xi32, #tpu.memory_space<smem>>
    }
    return
  }
}
