module attributes {stable_mosaic.version = 15 : i64} {
  func.func @binary_search(%arg0: i32, %arg1: memref<1024xi32, #tpu.memory_space<smem>>, %arg2: memref<1024xi32, #tpu.memory_space<smem>>, %arg3: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<any>>, %arg5: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg6: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 1024>, scalar_prefetch = 2 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0_i32 = arith.constant 0 : i32
    %c1024_i32 = arith.constant 1024 : i32
    %0:2 = scf.while (%arg7 = %c0_i32, %arg8 = %c1024_i32) : (i32, i32) -> (i32, i32) {
      %1 = arith.cmpi slt, %arg7, %arg8 : i32
      scf.condition(%1) %arg7, %arg8 : i32, i32
    } do {
    ^bb0(%arg7: i32, %arg8: i32):
      %1 = arith.addi %arg7, %arg8 : i32
      %c2_i32 = arith.constant 2 : i32
      %2 = arith.divsi %1, %c2_i32 : i32
      %c0_i32_0 = arith.constant 0 : i32
      %3 = arith.cmpi sgt, %1, %c0_i32_0 : i32
      %4 = arith.extui %3 : i1 to i32
      %c0_i32_1 = arith.constant 0 : i32
      %5 = arith.cmpi slt, %1, %c0_i32_1 : i32
      %6 = arith.extui %5 : i1 to i32
      %7 = arith.subi %4, %6 : i32
      %c0_i32_2 = arith.constant 0 : i32
      %8 = arith.cmpi sgt, %c2_i32, %c0_i32_2 : i32
      %9 = arith.extui %8 : i1 to i32
      %c0_i32_3 = arith.constant 0 : i32
      %10 = arith.cmpi slt, %c2_i32, %c0_i32_3 : i32
      %11 = arith.extui %10 : i1 to i32
      %12 = arith.subi %9, %11 : i32
      %13 = arith.cmpi ne, %7, %12 : i32
      %14 = arith.remsi %1, %c2_i32 : i32
      %c0_i32_4 = arith.constant 0 : i32
      %15 = arith.cmpi ne, %14, %c0_i32_4 : i32
      %16 = arith.andi %13, %15 : i1
      %c1_i32 = arith.constant 1 : i32
      %17 = arith.subi %2, %c1_i32 : i32
      %18 = arith.select %16, %17, %2 : i32
      %c0_i32_5 = arith.constant 0 : i32
      %c0_i32_6 = arith.constant 0 : i32
      %19 = tpu.memref_slice %arg3[%18, %c0_i32_5, %c0_i32_6] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %20 = tpu.memref_squeeze %19 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%20 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_7 = arith.constant 0 : i32
      %c0_i32_8 = arith.constant 0 : i32
      %21 = tpu.memref_slice %arg3[%18, %c0_i32_7, %c0_i32_8] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %22 = tpu.memref_squeeze %21 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%22 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      %23 = arith.index_cast %18 : i32 to index
      %24 = memref.load %arg2[%23] : memref<1024xi32, #tpu.memory_space<smem>>
      %25 = arith.index_cast %arg0 : i32 to index
      %26 = memref.load %arg1[%25] : memref<1024xi32, #tpu.memory_space<smem>>
      %27 = arith.cmpi slt, %24, %26 : i32
      %c1_i32_9 = arith.constant 1 : i32
      %28 = arith.addi %18, %c1_i32_9 : i32
      %29 = arith.select %27, %28, %arg7 : i32
      %30 = arith.select %27, %arg8, %18 : i32
      scf.yield %29, %30 : i32, i32
    }
    return
  }
}
