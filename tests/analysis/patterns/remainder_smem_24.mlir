module attributes {stable_mosaic.version = 15 : i64} {
  func.func @remainder_smem_24(%arg0: i32, %arg1: memref<2048xi32, #tpu.memory_space<smem>>, %arg2: memref<102400x128xf32, #tpu.memory_space<any>>, %arg3: memref<102400x128xf32, #tpu.memory_space<any>>, %arg4: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg5: memref<2xi32, #tpu.memory_space<smem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 2048>, scalar_prefetch = 1 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{}, {}]} {
    %c0_i32 = arith.constant 0 : i32
    %0 = arith.cmpi eq, %arg0, %c0_i32 : i32
    %1 = arith.extui %0 : i1 to i32
    %c0_i32_0 = arith.constant 0 : i32
    %2 = arith.cmpi ne, %1, %c0_i32_0 : i32
    scf.if %2 {
      %c0_i32_35 = arith.constant 0 : i32
      %c0_36 = arith.constant 0 : index
      %71 = memref.load %arg5[%c0_36] : memref<2xi32, #tpu.memory_space<smem>>
      memref.store %c0_i32_35, %arg5[%c0_36] : memref<2xi32, #tpu.memory_space<smem>>
      %c0_i32_37 = arith.constant 0 : i32
      %c1_38 = arith.constant 1 : index
      %72 = memref.load %arg5[%c1_38] : memref<2xi32, #tpu.memory_space<smem>>
      memref.store %c0_i32_37, %arg5[%c1_38] : memref<2xi32, #tpu.memory_space<smem>>
    } else {
    }
    %c0 = arith.constant 0 : index
    %3 = memref.load %arg5[%c0] : memref<2xi32, #tpu.memory_space<smem>>
    %c1 = arith.constant 1 : index
    %4 = memref.load %arg5[%c1] : memref<2xi32, #tpu.memory_space<smem>>
    %5 = arith.index_cast %arg0 : i32 to index
    %6 = memref.load %arg1[%5] : memref<2048xi32, #tpu.memory_space<smem>>
    %7 = arith.addi %4, %6 : i32
    %c24_i32 = arith.constant 24 : i32
    %8 = arith.divsi %7, %c24_i32 : i32
    %c0_i32_1 = arith.constant 0 : i32
    %9 = arith.cmpi sgt, %7, %c0_i32_1 : i32
    %10 = arith.extui %9 : i1 to i32
    %c0_i32_2 = arith.constant 0 : i32
    %11 = arith.cmpi slt, %7, %c0_i32_2 : i32
    %12 = arith.extui %11 : i1 to i32
    %13 = arith.subi %10, %12 : i32
    %c0_i32_3 = arith.constant 0 : i32
    %14 = arith.cmpi sgt, %c24_i32, %c0_i32_3 : i32
    %15 = arith.extui %14 : i1 to i32
    %c0_i32_4 = arith.constant 0 : i32
    %16 = arith.cmpi slt, %c24_i32, %c0_i32_4 : i32
    %17 = arith.extui %16 : i1 to i32
    %18 = arith.subi %15, %17 : i32
    %19 = arith.cmpi ne, %13, %18 : i32
    %20 = arith.remsi %7, %c24_i32 : i32
    %c0_i32_5 = arith.constant 0 : i32
    %21 = arith.cmpi ne, %20, %c0_i32_5 : i32
    %22 = arith.andi %19, %21 : i1
    %c1_i32 = arith.constant 1 : i32
    %23 = arith.subi %8, %c1_i32 : i32
    %24 = arith.select %22, %23, %8 : i32
    %c0_i32_6 = arith.constant 0 : i32
    %25 = arith.subi %24, %c0_i32_6 : i32
    %c1_i32_7 = arith.constant 1 : i32
    %c1_i32_8 = arith.constant 1 : i32
    %26 = arith.subi %c1_i32_7, %c1_i32_8 : i32
    %27 = arith.addi %25, %26 : i32
    %c1_i32_9 = arith.constant 1 : i32
    %28 = arith.divsi %27, %c1_i32_9 : i32
    %c1_i32_10 = arith.constant 1 : i32
    %c0_i32_11 = arith.constant 0 : i32
    %c0_i32_12 = arith.constant 0 : i32
    %29 = arith.subi %28, %c0_i32_12 : i32
    %30 = arith.addi %c0_i32_12, %29 : i32
    %c1_i32_13 = arith.constant 1 : i32
    %31 = arith.divsi %29, %c1_i32_13 : i32
    %32 = arith.muli %31, %c1_i32_13 : i32
    %33 = arith.addi %c0_i32_12, %32 : i32
    %c1_i32_14 = arith.constant 1 : i32
    scf.for %arg6 = %c0_i32_12 to %33 step %c1_i32_14  : i32 {
      %71 = arith.muli %arg6, %c1_i32_10 : i32
      %72 = arith.addi %c0_i32_11, %71 : i32
      %c24_i32_35 = arith.constant 24 : i32
      %73 = arith.muli %c24_i32_35, %72 : i32
      %74 = arith.addi %3, %73 : i32
      %c0_i32_36 = arith.constant 0 : i32
      %75 = tpu.memref_slice %arg3[%74, %c0_i32_36] : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<24x128xf32, #tpu.memory_space<any>>
      %c0_i32_37 = arith.constant 0 : i32
      %76 = tpu.memref_slice %arg2[%74, %c0_i32_37] : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<24x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%76 : memref<24x128xf32, #tpu.memory_space<any>>) target(%75 : memref<24x128xf32, #tpu.memory_space<any>>) target_semaphore(%arg4 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_38 = arith.constant 0 : i32
      %77 = tpu.memref_slice %arg3[%74, %c0_i32_38] : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<24x128xf32, #tpu.memory_space<any>>
      %c0_i32_39 = arith.constant 0 : i32
      %78 = tpu.memref_slice %arg2[%74, %c0_i32_39] : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<24x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg4 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%78 : memref<24x128xf32, #tpu.memory_space<any>>) dst(%77 : memref<24x128xf32, #tpu.memory_space<any>>)
    }
    %c1_i32_15 = arith.constant 1 : i32
    scf.for %arg6 = %33 to %30 step %c1_i32_15  : i32 {
      %71 = arith.muli %arg6, %c1_i32_10 : i32
      %72 = arith.addi %c0_i32_11, %71 : i32
      %c24_i32_35 = arith.constant 24 : i32
      %73 = arith.muli %c24_i32_35, %72 : i32
      %74 = arith.addi %3, %73 : i32
      %c0_i32_36 = arith.constant 0 : i32
      %75 = tpu.memref_slice %arg3[%74, %c0_i32_36] : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<24x128xf32, #tpu.memory_space<any>>
      %c0_i32_37 = arith.constant 0 : i32
      %76 = tpu.memref_slice %arg2[%74, %c0_i32_37] : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<24x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%76 : memref<24x128xf32, #tpu.memory_space<any>>) target(%75 : memref<24x128xf32, #tpu.memory_space<any>>) target_semaphore(%arg4 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_38 = arith.constant 0 : i32
      %77 = tpu.memref_slice %arg3[%74, %c0_i32_38] : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<24x128xf32, #tpu.memory_space<any>>
      %c0_i32_39 = arith.constant 0 : i32
      %78 = tpu.memref_slice %arg2[%74, %c0_i32_39] : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<24x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg4 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%78 : memref<24x128xf32, #tpu.memory_space<any>>) dst(%77 : memref<24x128xf32, #tpu.memory_space<any>>)
    }
    %c24_i32_16 = arith.constant 24 : i32
    %34 = arith.divsi %7, %c24_i32_16 : i32
    %c0_i32_17 = arith.constant 0 : i32
    %35 = arith.cmpi sgt, %7, %c0_i32_17 : i32
    %36 = arith.extui %35 : i1 to i32
    %c0_i32_18 = arith.constant 0 : i32
    %37 = arith.cmpi slt, %7, %c0_i32_18 : i32
    %38 = arith.extui %37 : i1 to i32
    %39 = arith.subi %36, %38 : i32
    %c0_i32_19 = arith.constant 0 : i32
    %40 = arith.cmpi sgt, %c24_i32_16, %c0_i32_19 : i32
    %41 = arith.extui %40 : i1 to i32
    %c0_i32_20 = arith.constant 0 : i32
    %42 = arith.cmpi slt, %c24_i32_16, %c0_i32_20 : i32
    %43 = arith.extui %42 : i1 to i32
    %44 = arith.subi %41, %43 : i32
    %45 = arith.cmpi ne, %39, %44 : i32
    %46 = arith.remsi %7, %c24_i32_16 : i32
    %c0_i32_21 = arith.constant 0 : i32
    %47 = arith.cmpi ne, %46, %c0_i32_21 : i32
    %48 = arith.andi %45, %47 : i1
    %c1_i32_22 = arith.constant 1 : i32
    %49 = arith.subi %34, %c1_i32_22 : i32
    %50 = arith.select %48, %49, %34 : i32
    %c24_i32_23 = arith.constant 24 : i32
    %51 = arith.muli %50, %c24_i32_23 : i32
    %52 = arith.addi %3, %51 : i32
    %c0_24 = arith.constant 0 : index
    %53 = memref.load %arg5[%c0_24] : memref<2xi32, #tpu.memory_space<smem>>
    memref.store %52, %arg5[%c0_24] : memref<2xi32, #tpu.memory_space<smem>>
    %c24_i32_25 = arith.constant 24 : i32
    %c0_i32_26 = arith.constant 0 : i32
    %54 = arith.cmpi eq, %c24_i32_25, %c0_i32_26 : i32
    %c1_i32_27 = arith.constant 1 : i32
    %55 = arith.select %54, %c1_i32_27, %c24_i32_25 : i32
    %56 = arith.remsi %7, %55 : i32
    %c0_i32_28 = arith.constant 0 : i32
    %57 = arith.cmpi ne, %56, %c0_i32_28 : i32
    %c0_i32_29 = arith.constant 0 : i32
    %58 = arith.cmpi slt, %56, %c0_i32_29 : i32
    %c0_i32_30 = arith.constant 0 : i32
    %59 = arith.cmpi slt, %55, %c0_i32_30 : i32
    %60 = arith.xori %58, %59 : i1
    %61 = arith.andi %60, %57 : i1
    %62 = arith.addi %56, %55 : i32
    %63 = arith.select %61, %62, %56 : i32
    %c1_31 = arith.constant 1 : index
    %64 = memref.load %arg5[%c1_31] : memref<2xi32, #tpu.memory_space<smem>>
    memref.store %63, %arg5[%c1_31] : memref<2xi32, #tpu.memory_space<smem>>
    %c2047_i32 = arith.constant 2047 : i32
    %65 = arith.cmpi eq, %arg0, %c2047_i32 : i32
    %c1_32 = arith.constant 1 : index
    %66 = memref.load %arg5[%c1_32] : memref<2xi32, #tpu.memory_space<smem>>
    %c0_i32_33 = arith.constant 0 : i32
    %67 = arith.cmpi sgt, %66, %c0_i32_33 : i32
    %68 = arith.andi %65, %67 : i1
    %69 = arith.extui %68 : i1 to i32
    %c0_i32_34 = arith.constant 0 : i32
    %70 = arith.cmpi ne, %69, %c0_i32_34 : i32
    scf.if %70 {
      %c0_35 = arith.constant 0 : index
      %71 = memref.load %arg5[%c0_35] : memref<2xi32, #tpu.memory_space<smem>>
      %c1_36 = arith.constant 1 : index
      %72 = memref.load %arg5[%c1_36] : memref<2xi32, #tpu.memory_space<smem>>
      %c0_i32_37 = arith.constant 0 : i32
      %73 = tpu.memref_slice %arg3[%71, %c0_i32_37] <%72> : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<?x128xf32, #tpu.memory_space<any>>
      %c0_i32_38 = arith.constant 0 : i32
      %74 = tpu.memref_slice %arg2[%71, %c0_i32_38] <%72> : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<?x128xf32, #tpu.memory_space<any>>
      tpu.enqueue_dma source(%74 : memref<?x128xf32, #tpu.memory_space<any>>) target(%73 : memref<?x128xf32, #tpu.memory_space<any>>) target_semaphore(%arg4 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
      %c0_i32_39 = arith.constant 0 : i32
      %75 = tpu.memref_slice %arg3[%71, %c0_i32_39] <%72> : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<?x128xf32, #tpu.memory_space<any>>
      %c0_i32_40 = arith.constant 0 : i32
      %76 = tpu.memref_slice %arg2[%71, %c0_i32_40] <%72> : memref<102400x128xf32, #tpu.memory_space<any>> -> memref<?x128xf32, #tpu.memory_space<any>>
      tpu.wait_dma2 semaphore(%arg4 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%76 : memref<?x128xf32, #tpu.memory_space<any>>) dst(%75 : memref<?x128xf32, #tpu.memory_space<any>>)
    } else {
    }
    return
  }
}
