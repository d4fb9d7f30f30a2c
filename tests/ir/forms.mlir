// Upstream syntax that is hard to split without knowing the dialects. mlir-opt accepts all of it.
#shift = affine_map<(d0)[s0] -> (d0 * 2 + s0)>
#same = affine_map<(d0) -> (d0)>
#inside = affine_set<(d0)[s0] : (d0 >= 0, s0 - d0 - 1 >= 0)>
!buffer = memref<?x8xf32, strided<[8, 1], offset: ?>, 3>
module @forms attributes {test.note = "a } and a // and %x in a string"} {
  func.func private @external(i32) -> (i32, i32)
  func.func @loops(%n: index {test.unit}, %k: i32, %buffer: !buffer) -> i32 attributes {test.flag} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c-1 = arith.constant -1 : i32
    %table = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
    %sum:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %k, %b = %c-1) -> (i32, i32) {
      %next = arith.addi %a, %b overflow<nsw> : i32 // a comment with { and %nothing
      scf.yield %next, %a : i32, i32
    } {test.layout = []}
    %last = scf.while (%x = %sum#0) : (i32) -> i32 {
      %more = arith.cmpi slt, %x, %sum#1 : i32
      scf.condition(%more) %x : i32
    } do {
    ^bb0(%y: i32):
      %low, %high = func.call @external(%y) : (i32) -> (i32, i32)
      scf.yield %high : i32
    }
    %yes = arith.constant true
    scf.if %yes {
    } else {
      cf.assert %yes, "never { here"
    }
    %picked = scf.index_switch %n -> i32
    case 1 {
      scf.yield %k : i32
    }
    default {
      scf.yield %last : i32
    }
    scf.forall (%i, %j) in (%n, 4) {
      %cell = memref.load %buffer[%i, %j] : !buffer
    }
    %total = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%k) -> i32 {
      scf.reduce(%k : i32) {
      ^bb0(%left: i32, %right: i32):
        %both = arith.addi %left, %right : i32
        scf.reduce.return %both : i32
      }
    }
    affine.for %i = max #shift(%c0)[%c1] to min affine_map<()[s0] -> (s0, 64)>()[%n] step 4 {
      affine.if #inside(%i)[%n] {
        %at = affine.apply #shift(%i)[%n]
      }
    }
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {
      %id = arith.muli %bx, %sx : index
      gpu.terminator
    }
    return %picked : i32
  }
  func.func @tensors(%t: tensor<?xf32>, %pad: index, %zero: f32) -> tensor<?xf32> {
    %padded = tensor.pad %t low[%pad] high[2] {
    ^bb0(%i: index):
      tensor.yield %zero : f32
    } : tensor<?xf32> to tensor<?xf32>
    %copy = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
        ins(%padded : tensor<?xf32>) outs(%t : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<?xf32>
    return %copy : tensor<?xf32>
  }
  func.func @"odd name"(%c: i1, %v: i32) -> i32 {
    cf.br ^define
  ^use(%w: i32):
    %r = arith.addi %late, %w : i32
    return %r : i32
  ^define:
    %late = "arith.muli"(%v, %v) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32 loc(#call)
    cf.cond_br %c, ^use(%late : i32), ^define
  }
}
#inner = loc("helper.py":3:5 to :9)
#call = loc(callsite("helper"(#inner) at fused["kernel.py":20:1, unknown]))
