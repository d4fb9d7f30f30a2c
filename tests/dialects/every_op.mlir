#m = affine_map<(d0)[s0] -> (d0 + 1, s0)>
#s = affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 mod 2 == 0)>
memref.global "private" constant @g : memref<4xi32> = dense<[1,2,3,4]>
func.func @f(%a: index, %b: index, %x: i32, %c: i1, %m: memref<?x8xi32>, %t: tensor<?x8xf32>, %f: f32, %v: vector<[4]xf32>, %u: tensor<*xf32>, %sh: tensor<2xindex>, %msh: memref<2xindex>, %by: memref<?xi8>) {
  %i0 = index.constant 3
  %i1 = index.bool.constant true
  %i2 = index.cmp ult(%a, %b)
  %i3 = index.casts %a : index to i32
  %i4 = index.sizeof
  %i5 = index.add %a, %b
  %e1 = arith.divsi %x, %x exact : i32
  %e2 = arith.shrui %x, %x exact : i32
  %e3 = arith.shli %x, %x overflow<nsw, nuw> : i32
  %e4 = arith.trunci %x overflow<nuw> : i32 to i8
  %e5 = arith.addi %x, %x : i32
  %e6:2 = arith.addui_extended %x, %x : i32, i1
  %0 = affine.for %i = max #m(%a)[%b] to min #m(%b)[%a] step 2 iter_args(%k = %a) -> (index) {
    %l = affine.load %m[%i + symbol(%a) * 2, %i mod 3] : memref<?x8xi32>
    affine.store %l, %m[%i, 3] : memref<?x8xi32>
    %vl = affine.vector_load %m[%i, 0] : memref<?x8xi32>, vector<4xi32>
    affine.yield %k : index
  }
  affine.for %i = -3 to %a { }
  %1 = affine.if #s(%a)[%b] -> index { affine.yield %a : index } else { affine.yield %b : index }
  affine.if #s(%a)[%b] { }
  %2 = affine.parallel (%i, %j) = (max(%a, 0), 1) to (min(symbol(%b), 10), %a + 2) step (2, 3) reduce ("addi") -> (i32) { affine.yield %x : i32 }
  %3:2 = affine.delinearize_index %a into (%b, 4) : index, index
  %4 = affine.linearize_index disjoint [%a, %b] by (%b, 4) : index
  %5 = scf.forall (%i, %j) in (%a, 4) shared_outs(%o = %t) -> (tensor<?x8xf32>) {
    scf.forall.in_parallel { tensor.parallel_insert_slice %t into %o[%i, 0] [%a, 8] [1, 1] : tensor<?x8xf32> into tensor<?x8xf32> }
  } {mapping = [#gpu.thread<x>, #gpu.thread<y>]}
  scf.forall (%i) = (1) to (%a) step (2) { }
  %6 = scf.parallel (%i, %j) = (%a, %a) to (%b, %b) step (%i0, %i0) init (%x) -> i32 {
    scf.reduce(%x : i32) { ^bb0(%p: i32, %q: i32): %r = arith.addi %p, %q : i32
      scf.reduce.return %r : i32 }
  }
  %7 = scf.index_switch %a -> index
  case 2 { scf.yield %a : index }
  case -5 { scf.yield %b : index }
  default { scf.yield %i0 : index }
  %8 = scf.execute_region -> index no_inline { scf.yield %a : index }
  cf.assert %c, "hello"
  %m1 = memref.subview %m[%a, 0] [1, %b] [1, 2] : memref<?x8xi32> to memref<?xi32, strided<[2], offset: ?>>
  %m2 = memref.collapse_shape %m [[0, 1]] : memref<?x8xi32> into memref<?xi32>
  %m3 = memref.expand_shape %m [[0, 1], [2]] output_shape [%a, 2, 8] : memref<?x8xi32> into memref<?x2x8xi32>
  %m4 = memref.assume_alignment %m, 16 : memref<?x8xi32>
  %m5:6 = memref.extract_strided_metadata %m : memref<?x8xi32> -> memref<i32>, index, index, index, index, index
  %m6 = memref.reinterpret_cast %m to offset: [%a], sizes: [%b, 2], strides: [2, 1] : memref<?x8xi32> to memref<?x2xi32, strided<[2, 1], offset: ?>>
  %m7 = memref.transpose %m (i, j) -> (j, i) : memref<?x8xi32> to memref<8x?xi32, strided<[1, 8]>>
  %m8 = memref.view %by[%a][%b] : memref<?xi8> to memref<?xi32>
  %m9 = memref.reshape %m(%msh) : (memref<?x8xi32>, memref<2xindex>) -> memref<?x?xi32>
  %ma = memref.realloc %m2(%a) : memref<?xi32> to memref<?xi32>
  %mb = memref.get_global @g : memref<4xi32>
  %mc = memref.atomic_rmw addi %x, %m[%a, %b] : (i32, memref<?x8xi32>) -> i32
  memref.copy %m, %m4 : memref<?x8xi32> to memref<?x8xi32>
  %t1 = tensor.pad %t nofold low[%a, 1] high[2, %b] { ^bb0(%p: index, %q: index): tensor.yield %f : f32 } : tensor<?x8xf32> to tensor<?x?xf32>
  %t2 = tensor.concat dim(0) %t, %t : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  %t3 = tensor.splat %f[%a] : tensor<?xf32>
  %t4 = tensor.generate %a { ^bb0(%p: index): tensor.yield %f : f32 } : tensor<?xf32>
  %t5 = tensor.from_elements %a, %b : tensor<2xindex>
  %t6 = tensor.extract %t5[%a] : tensor<2xindex>
  %t7 = tensor.insert_slice %t3 into %t[0, 0] [%a, 1] [1, 1] : tensor<?xf32> into tensor<?x8xf32>
  %t8 = tensor.reshape %t(%sh) : (tensor<?x8xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %b1 = bufferization.to_tensor %m restrict writable : memref<?x8xi32> to tensor<?x8xi32>
  %b2 = bufferization.to_buffer %t read_only : tensor<?x8xf32> to memref<?x8xf32>
  %b3 = bufferization.alloc_tensor(%a) size_hint=%b : tensor<?xf32>
  %b4 = bufferization.alloc_tensor() copy(%t) : tensor<?x8xf32>
  %b5 = bufferization.materialize_in_destination %t in %t2 : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  %b6 = bufferization.clone %m : memref<?x8xi32> to memref<?x8xi32>
  %l1 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j, i)>], iterator_types = ["parallel", "parallel"]} ins(%t : tensor<?x8xf32>) outs(%t1 : tensor<?x?xf32>) {
  ^bb0(%p: f32, %q: f32):
    %r = linalg.index 1 : index
    linalg.yield %p : f32
  } -> tensor<?x?xf32>
  %l2 = linalg.transpose ins(%t1 : tensor<?x?xf32>) outs(%t1 : tensor<?x?xf32>) permutation = [1, 0]
  %l3 = linalg.reduce { arith.addf } ins(%t : tensor<?x8xf32>) outs(%t3 : tensor<?xf32>) dimensions = [1]
  %l4 = linalg.map { math.exp } ins(%t : tensor<?x8xf32>) outs(%t2 : tensor<?x8xf32>)
  %d = tensor.empty(%a) : tensor<?x4x2xf32>
  %l5 = linalg.pack %t padding_value(%f : f32) inner_dims_pos = [1] inner_tiles = [2] into %d : tensor<?x8xf32> -> tensor<?x4x2xf32>
  %l6 = linalg.unpack %d inner_dims_pos = [1] inner_tiles = [2] into %t : tensor<?x4x2xf32> -> tensor<?x8xf32>
  %l7 = linalg.softmax dimension(1) ins(%t : tensor<?x8xf32>) outs(%t2 : tensor<?x8xf32>) -> tensor<?x8xf32>
  %l8 = linalg.fill ins(%f : f32) outs(%t : tensor<?x8xf32>) -> tensor<?x8xf32>
  %v1 = vector.vscale
  %v2 = vector.transfer_write %v, %t[%a, %b] : vector<[4]xf32>, tensor<?x8xf32>
  %v3 = vector.transfer_read %t[%a, %b], %f : tensor<?x8xf32>, vector<[4]xf32>
  %v4 = vector.extract %v[0] : f32 from vector<[4]xf32>
  %tok = gpu.wait async
  %tk = gpu.launch async [%tok] clusters(%cx, %cy, %cz) in (%nx = %i0, %ny = %i0, %nz = %i0) blocks(%bx, %bY, %bz) in (%gx = %a, %gy = %b, %gz = %a) threads(%tx, %ty, %tz) in (%sx = %b, %sy = %a, %sz = %b) dynamic_shared_memory_size %x workgroup(%w : memref<4xf32, 3>) {
    %g1 = gpu.thread_id x upper_bound 8
    %g2 = gpu.lane_id upper_bound 32
    %g3 = gpu.subgroup_size upper_bound 32 : index
    %g4 = gpu.global_id y
    "test.use"(%cx, %nx, %bx, %gx, %tx, %sx) : (index, index, index, index, index, index) -> ()
    gpu.terminator
  }
  cf.switch %x : i32, [ default: ^bb1(%a : index), 4: ^bb2, -1: ^bb1(%b : index) ]
^bb1(%z: index):
  cf.cond_br %c weights([1, 2]), ^bb1(%a : index), ^bb2
^bb2:
  return
}
