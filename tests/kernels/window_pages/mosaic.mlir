module attributes {stable_mosaic.version = 15 : i64} {
  func.func @window_pages(%arg0: i32, %arg1: memref<1024xi32, #tpu.memory_space<smem>>, %arg2: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 1024>, scalar_prefetch = 1 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %0 = arith.index_cast %arg0 : i32 to index
    %1 = memref.load %arg1[%0] : memref<1024xi32, #tpu.memory_space<smem>>
    %c128_i32 = arith.constant 128 : i32
    %2 = arith.subi %1, %c128_i32 : i32
    %c0_i32 = arith.constant 0 : i32
    %3 = arith.maxsi %2, %c0_i32 : i32
    %c16_i32 = arith.constant 16 : i32
    %4 = arith.divsi %3, %c16_i32 : i32
    %c0_i32_0 = arith.constant 0 : i32
    %5 = arith.cmpi sgt, %3, %c0_i32_0 : i32
    %6 = arith.extui %5 : i1 to i32
    %c0_i32_1 = arith.constant 0 : i32
    %7 = arith.cmpi slt, %3, %c0_i32_1 : i32
    %8 = arith.extui %7 : i1 to i32
    %9 = arith.subi %6, %8 : i32
    %c0_i32_2 = arith.constant 0 : i32
    %10 = arith.cmpi sgt, %c16_i32, %c0_i32_2 : i32
    %11 = arith.extui %10 : i1 to i32
    %c0_i32_3 = arith.constant 0 : i32
    %12 = arith.cmpi slt, %c16_i32, %c0_i32_3 : i32
    %13 = arith.extui %12 : i1 to i32
    %14 = arith.subi %11, %13 : i32
    %15 = arith.cmpi ne, %9, %14 : i32
    %16 = arith.remsi %3, %c16_i32 : i32
    %c0_i32_4 = arith.constant 0 : i32
    %17 = arith.cmpi ne, %16, %c0_i32_4 : i32
    %18 = arith.andi %15, %17 : i1
    %c1_i32 = arith.constant 1 : i32
    %19 = arith.subi %4, %c1_i32 : i32
    %20 = arith.select %18, %19, %4 : i32
    %c15_i32 = arith.constant 15 : i32
    %21 = arith.addi %1, %c15_i32 : i32
    %c16_i32_5 = arith.constant 16 : i32
    %22 = arith.divsi %21, %c16_i32_5 : i32
    %23 = arith.subi %22, %20 : i32
    %c1_i32_6 = arith.constant 1 : i32
    %c1_i32_7 = arith.constant 1 : i32
    %24 = arith.subi %c1_i32_6, %c1_i32_7 : i32
    %25 = arith.addi %23, %24 : i32
    %c1_i32_8 = arith.constant 1 : i32
    %26 = arith.divsi %25, %c1_i32_8 : i32
    %c1_i32_9 = arith.constant 1 : i32
    %c0_i32_10 = arith.constant 0 : i32
    %27 = arith.subi %26, %c0_i32_10 : i32
    %28 = arith.addi %c0_i32_10, %27 : i32
    %c1_i32_11 = arith.constant 1 : i32
    %29 = arith.divsi %27, %c1_i32_11 : i32
    %30 = arith.muli %29, %c1_i32_11 : i32
    %31 = arith.addi %c0_i32_10, %30 : i32
    %c1_i32_12 = arith.constant 1 : i32
    scf.for %arg6 = %c0_i32_10 to %31 step %c1_i32_12  : i32 {
      %32 = arith.muli %arg6, %c1_i32_9 : i32
      %33 = arith.addi %20, %32 : i32
      %c0_i32_14 = arith.constant 0 : i32
      %c0_i32_15 = arith.constant 0 : i32
      %34 = tpu.memref_slice %arg2[%33, %c0_i32_14, %c0_i32_15] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %35 = tpu.memref_squeeze %34 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%35 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_16 = arith.constant 0 : i32
      %c0_i32_17 = arith.constant 0 : i32
      %36 = tpu.memref_slice %arg2[%33, %c0_i32_16, %c0_i32_17] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %37 = tpu.memref_squeeze %36 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%37 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
    }
    %c1_i32_13 = arith.constant 1 : i32
    scf.for %arg6 = %31 to %28 step %c1_i32_13  : i32 {
      %32 = arith.muli %arg6, %c1_i32_9 : i32
      %33 = arith.addi %20, %32 : i32
      %c0_i32_14 = arith.constant 0 : i32
      %c0_i32_15 = arith.constant 0 : i32
      %34 = tpu.memref_slice %arg2[%33, %c0_i32_14, %c0_i32_15] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %35 = tpu.memref_squeeze %34 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%35 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_16 = arith.constant 0 : i32
      %c0_i32_17 = arith.constant 0 : i32
      %36 = tpu.memref_slice %arg2[%33, %c0_i32_16, %c0_i32_17] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %37 = tpu.memref_squeeze %36 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%37 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
    }
    return
  }
}
