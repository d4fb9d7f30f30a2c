"""The stored format of a kernel: its text and all that is stated of it, as one JSON object."""

from __future__ import annotations

import json
from typing import NamedTuple

from bounds.api import setups
from bounds.api.files import json_in
from bounds.api.session import ENGINE, Session
from bounds.api.typed_json import decoded, encoded
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import functions_of
from bounds.engine.inputs.tables import Inputs
from bounds.errors import InputError
from bounds.ir import Source, parse
from bounds.ir.limits import MAX_FILE_BYTES

FORMAT = "bounds kernel"
VERSION = 1  # a new field of `Setup` needs no new version; a change to what a key or its default means does


class _File(NamedTuple):
    format: str
    version: int
    func: str
    position: int  # among the functions of the text, whose names may repeat
    known: Setup
    given: Setup
    source: Source


def text_of(session: Session) -> str:
    _ = session.subject  # a misspelt name is an error now, not for whoever opens the file
    function = session.function
    file = _File(FORMAT, VERSION, function.name, session.position, session.known, session.given, function.module.source)
    text = json.dumps(encoded(file, _File), indent=1) + "\n"
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"the saved kernel would be larger than the {MAX_FILE_BYTES // 2**20} MiB that can be read")
    return text


def session_in(source: Source) -> Session:
    data = json_in(source)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f'this JSON is not a saved kernel, which has "format": "{FORMAT}"', source.name)
    if type(version := data.get("version")) is int and version > VERSION:
        cause = f"this kernel was saved in version {version} of the format, and this release reads up to {VERSION}"
        raise InputError(f"{cause}; upgrade bounds", source.name)
    try:
        return _checked(decoded(data, _File))
    except InputError as error:
        raise InputError(f"cannot use this saved kernel: {error}", source.name) from None


def _checked(file: _File) -> Session:
    if file.version < 1:
        raise InputError(f"there is no version {file.version} of the format")
    functions = dict(enumerate(functions_of(parse(file.source))))
    if (function := functions.get(file.position)) is None or function.name != file.func:
        raise InputError(f"its text has no function @{file.func} at position {file.position}")
    session = Session(function, file.position, setups.checked(file.known), setups.checked(file.given))
    with ENGINE:
        Inputs(function, session.setup)  # so that a damaged name or assumption is blamed on this file
    return session
