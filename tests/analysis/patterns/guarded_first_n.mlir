module attributes {stable_mosaic.version = 15 : i64} {
  func.func @guarded_first_n(%arg0: i32, %arg1: memref<1024xi32, #tpu.memory_space<smem>>, %arg2: memref<1xi32, #tpu.memory_space<smem>>, %arg3: memref<4096x8x128xf32, #tpu.memory_space<any>>, %arg4: memref<8x128xf32, #tpu.memory_space<any>>, %arg5: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg6: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 1024>, scalar_prefetch = 2 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0 = arith.constant 0 : index
    %0 = memref.load %arg2[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %1 = arith.cmpi slt, %arg0, %0 : i32
    %2 = arith.extui %1 : i1 to i32
    %c0_i32 = arith.constant 0 : i32
    %3 = arith.cmpi ne, %2, %c0_i32 : i32
    scf.if %3 {
      %4 = arith.index_cast %arg0 : i32 to index
      %5 = memref.load %arg1[%4] : memref<1024xi32, #tpu.memory_space<smem>>
      %c0_i32_0 = arith.constant 0 : i32
      %6 = arith.subi %5, %c0_i32_0 : i32
      %c1_i32 = arith.constant 1 : i32
      %c1_i32_1 = arith.constant 1 : i32
      %7 = arith.subi %c1_i32, %c1_i32_1 : i32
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
      scf.for %arg7 = %c0_i32_5 to %14 step %c1_i32_7  : i32 {
        %15 = arith.muli %arg7, %c1_i32_3 : i32
        %16 = arith.addi %c0_i32_4, %15 : i32
        %c0_i32_9 = arith.constant 0 : i32
        %c0_i32_10 = arith.constant 0 : i32
        %17 = tpu.memref_slice %arg3[%16, %c0_i32_9, %c0_i32_10] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %18 = tpu.memref_squeeze %17 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%18 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_11 = arith.constant 0 : i32
        %c0_i32_12 = arith.constant 0 : i32
        %19 = tpu.memref_slice %arg3[%16, %c0_i32_11, %c0_i32_12] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %20 = tpu.memref_squeeze %19 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%20 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
      %c1_i32_8 = arith.constant 1 : i32
      scf.for %arg7 = %14 to %11 step %c1_i32_8  : i32 {
        %15 = arith.muli %arg7, %c1_i32_3 : i32
        %16 = arith.addi %c0_i32_4, %15 : i32
        %c0_i32_9 = arith.constant 0 : i32
        %c0_i32_10 = arith.constant 0 : i32
        %17 = tpu.memref_slice %arg3[%16, %c0_i32_9, %c0_i32_10] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %18 = tpu.memref_squeeze %17 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%18 : memref<8x128xf32, #tpu.memory_space<any>>) target(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        %c0_i32_11 = arith.constant 0 : i32
        %c0_i32_12 = arith.constant 0 : i32
        %19 = tpu.memref_slice %arg3[%16, %c0_i32_11, %c0_i32_12] : memref<4096x8x128xf32, #tpu.memory_space<any>> -> memref<1x8x128xf32, #tpu.memory_space<any>>
        %20 = tpu.memref_squeeze %19 : memref<1x8x128xf32, #tpu.memory_space<any>> -> memref<8x128xf32, #tpu.memory_space<any>>
        tpu.wait_dma2 semaphore(%arg6 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%20 : memref<8x128xf32, #tpu.memory_space<any>>) dst(%arg5 : memref<8x128xf32, #tpu.memory_space<vmem>>)
      }
    } else {
    }
    return
  }
}
