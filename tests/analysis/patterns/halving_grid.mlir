module attributes {stable_mosaic.version = 15 : i64} {
  func.func @halving_grid(%arg0: i32, %arg1: memref<1024xi32, #tpu.memory_space<smem>>, %arg2: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 1024>, scalar_prefetch = 1 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %0 = arith.index_cast %arg0 : i32 to index
    %1 = memref.load %arg1[%0] : memref<1024xi32, #tpu.memory_space<smem>>
    %2 = scf.while (%arg6 = %1) : (i32) -> i32 {
      %c0_i32 = arith.constant 0 : i32
      %3 = arith.cmpi sgt, %arg6, %c0_i32 : i32
      scf.condition(%3) %arg6 : i32
    } do {
    ^bb0(%arg6: i32):
      %c0_i32 = arith.constant 0 : i32
      %c0_i32_0 = arith.constant 0 : i32
      %3 = tpu.memref_slice %arg2[%arg6, %c0_i32, %c0_i32_0] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %4 = tpu.memref_squeeze %3 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%4 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_1 = arith.constant 0 : i32
      %c0_i32_2 = arith.constant 0 : i32
      %5 = tpu.memref_slice %arg2[%arg6, %c0_i32_1, %c0_i32_2] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
      %6 = tpu.memref_squeeze %5 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%6 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg4 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      %c2_i32 = arith.constant 2 : i32
      %7 = arith.divsi %arg6, %c2_i32 : i32
      %c0_i32_3 = arith.constant 0 : i32
      %8 = arith.cmpi sgt, %arg6, %c0_i32_3 : i32
      %9 = arith.extui %8 : i1 to i32
      %c0_i32_4 = arith.constant 0 : i32
      %10 = arith.cmpi slt, %arg6, %c0_i32_4 : i32
      %11 = arith.extui %10 : i1 to i32
      %12 = arith.subi %9, %11 : i32
      %c0_i32_5 = arith.constant 0 : i32
      %13 = arith.cmpi sgt, %c2_i32, %c0_i32_5 : i32
      %14 = arith.extui %13 : i1 to i32
      %c0_i32_6 = arith.constant 0 : i32
      %15 = arith.cmpi slt, %c2_i32, %c0_i32_6 : i32
      %16 = arith.extui %15 : i1 to i32
      %17 = arith.subi %14, %16 : i32
      %18 = arith.cmpi ne, %12, %17 : i32
      %19 = arith.remsi %arg6, %c2_i32 : i32
      %c0_i32_7 = arith.constant 0 : i32
      %20 = arith.cmpi ne, %19, %c0_i32_7 : i32
      %21 = arith.andi %18, %20 : i1
      %c1_i32 = arith.constant 1 : i32
      %22 = arith.subi %7, %c1_i32 : i32
      %23 = arith.select %21, %22, %7 : i32
      scf.yield %23 : i32
    }
    return
  }
}
