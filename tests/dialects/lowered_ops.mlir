func.func private @outside(memref<8xi32, 1>)
func.func @clamp(%x: i32, %m: memref<8xi32, 1>) -> i32 {
  %zero = llvm.mlir.constant(0 : i32) : i32
  %low = llvm.icmp "slt" %x, %zero : i32
  llvm.cond_br %low, ^early(%zero : i32), ^late
^early(%r: i32):
  func.call @outside(%m) : (memref<8xi32, 1>) -> ()
  return %r : i32
^late:
  %wide = llvm.sext %x : i32 to i64
  %half = llvm.sdiv %x, %x : i32
  %pick = llvm.select %low, %half, %x : i1, i32
  llvm.switch %pick : i32, ^early(%x : i32) [
    1: ^early(%half : i32),
    2: ^late
  ]
}
func.func @f(%slow: memref<8x8xi32>, %fast: memref<8xi32, 1>, %other: memref<8xi32, 1>, %n: index, %x: i32) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %tag = memref.alloca() : memref<1xi32>
  %box = memref.alloca() : memref<memref<1xi32>>
  memref.store %tag, %box[] : memref<memref<1xi32>>
  %same = memref.load %box[] : memref<memref<1xi32>>
  affine.dma_start %slow[%n, 2], %fast[0], %tag[0], %c8, %c8, %c4 : memref<8x8xi32>, memref<8xi32, 1>, memref<1xi32>
  affine.dma_wait %tag[0], %c8 : memref<1xi32>
  %size = math.absi %x : i32
  %bits = math.ctlz %size : i32
  %power = math.ipowi %x, %bits : i32
  %id = "hal.interface.workgroup.id"() {dimension = 0 : index, upper_bound = 8 : index} : () -> index
  %known = "util.assume.int"(%n) {assumptions = [[#util.int.assumption<umin = 1, udiv = 2>]]} : (index) -> index
  %span = "hal.interface.binding.subspan"(%c0, %n) : (index, index) -> memref<?xf32>
  cf.br ^head(%c0, %x : index, i32)
^head(%i: index, %sum: i32):
  %more = arith.cmpi slt, %i, %known : index
  cf.cond_br %more, ^body, ^end
^body:
  memref.dma_start %slow[%i, %c0], %fast[%c0], %c8, %same[%c0] : memref<8x8xi32>, memref<8xi32, 1>, memref<1xi32>
  memref.dma_wait %same[%c0], %c8 : memref<1xi32>
  memref.copy %fast, %other : memref<8xi32, 1> to memref<8xi32, 1>
  linalg.copy ins(%other : memref<8xi32, 1>) outs(%fast : memref<8xi32, 1>)
  %twin = bufferization.clone %fast : memref<8xi32, 1> to memref<8xi32, 1>
  %got = func.call @clamp(%sum, %twin) : (i32, memref<8xi32, 1>) -> i32
  %next = arith.addi %i, %c4 : index
  cf.switch %got : i32, [default: ^head(%next, %got : index, i32), 3: ^end]
^end:
  return
}
