"""MLIR text to modules, ops, regions, values, types and attributes. It splits any op, and knows no dialect."""

from bounds.ir.affine import AffineExpr, AffineMap, IntegerSet, find_affine, parse_affine_map, parse_integer_set
from bounds.ir.aliases import Location
from bounds.ir.attributes import Attribute, Raw, Symbol, parse_attribute
from bounds.ir.document import parse
from bounds.ir.folder import dump_folder_files, dump_folder_kernels
from bounds.ir.nodes import Block, Module, Op, Region, Value, enclosing, ops_around
from bounds.ir.source import Source, read_source
from bounds.ir.text import split_top_level
from bounds.ir.types import Type, parse_type

__all__ = [
    "AffineExpr",
    "AffineMap",
    "Attribute",
    "Block",
    "IntegerSet",
    "Location",
    "Module",
    "Op",
    "Raw",
    "Region",
    "Source",
    "Symbol",
    "Type",
    "Value",
    "dump_folder_files",
    "dump_folder_kernels",
    "enclosing",
    "find_affine",
    "ops_around",
    "parse",
    "parse_affine_map",
    "parse_attribute",
    "parse_integer_set",
    "parse_type",
    "read_source",
    "split_top_level",
]
