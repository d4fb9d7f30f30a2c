// Copies the rows of 64 sequences, 8 at a time. Sequence s has the rows from arg0[s] up to arg0[s + 1].
module {
  func.func @ragged_rows(%arg0: memref<65xi32, #tpu.memory_space<smem>>, %arg1: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg2: memref<4096x128xf32, #tpu.memory_space<any>>, %arg3: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [], scalar_prefetch = 1 : i64, scratch_operands = 1 : i64} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %c64 = arith.constant 64 : i32
    scf.for %s = %c0 to %c64 step %c1 : i32 {
      %next = arith.addi %s, %c1 : i32
      %i = arith.index_cast %s : i32 to index
      %j = arith.index_cast %next : i32 to index
      %start = memref.load %arg0[%i] : memref<65xi32, #tpu.memory_space<smem>>
      %end = memref.load %arg0[%j] : memref<65xi32, #tpu.memory_space<smem>>
      scf.for %row = %start to %end step %c8 : i32 {
        %left = arith.subi %end, %row : i32
        %rows = arith.minsi %left, %c8 : i32
        %from = tpu.memref_slice %arg1[%c0, %c0] <%rows> : memref<8x128xf32, #tpu.memory_space<vmem>> -> memref<?x128xf32, #tpu.memory_space<vmem>>
        %to = tpu.memref_slice %arg2[%row, %c0] <%rows> : memref<4096x128xf32, #tpu.memory_space<any>> -> memref<?x128xf32, #tpu.memory_space<any>>
        tpu.enqueue_dma source(%from : memref<?x128xf32, #tpu.memory_space<vmem>>) target(%to : memref<?x128xf32, #tpu.memory_space<any>>) target_semaphore(%arg3 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
        tpu.wait_dma2 semaphore(%arg3 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%from : memref<?x128xf32, #tpu.memory_space<vmem>>) dst(%to : memref<?x128xf32, #tpu.memory_space<any>>)
      }
    }
    return
  }
}
