"""Turns preprocessed CUDA into C++ for the emulator, with every line where it was."""

import re
from collections.abc import Iterator
from pathlib import Path

from libgpm.errors import Code, GpmError
from libgpm.toolchain import SOURCES

_MARKER = re.compile(r'(?m)^# (\d+) "((?:[^"\\]|\\.)*)"(.*)\n')
_LITERAL = re.compile(
    r"""R"(\w*)\(.*?\)\1"|"(?:[^"\\\n]|\\.)*"|(?<![0-9a-fA-F])'(?:[^'\\\n]|\\.)+'""", re.DOTALL
)
_SHARED = r'__attribute__\(\(abi_tag\("[^"]*"\)\)\) static'
"""What `__shared__` has become."""
_ALIGNED = r"__attribute__\(\(aligned\((?:[^()]|\([^()]*\))*\)\)\)|alignas\([^;]*?\)"
_QUALIFIERS = rf"(?:\s|volatile\b|const\b|{_ALIGNED})*"
_PTX_FENCES = {"sys": "__threadfence_system()", "gl": "__threadfence()", "gpu": "__threadfence()"}
_ASSEMBLY = re.compile(r"\b(?:asm|__asm|__asm__)\b(?:\s|volatile\b|__volatile__\b)*\(")


def rewrite(preprocessed: str) -> str:
    """Only the program's own files are touched."""
    return "".join(
        _Part(text, file).rewritten() if file else text for text, file in _parts(preprocessed)
    )


def _is_own(file: str, flags: str) -> bool:
    library = any(Path(file).is_relative_to(SOURCES / part) for part in ("include", "emulator"))
    return "3" not in flags and not file.startswith("<") and not library


def _parts(text: str) -> Iterator[tuple[str, str]]:
    """With the file, for a stretch of the program's. A macro of the system's, such as NULL,
    leaves markers within a statement, so a stretch goes on while its file does."""
    start, current, own = 0, "", False
    for marker in _MARKER.finditer(text):
        if marker[2] != current:
            yield text[start : marker.start()], current if own else ""
            start, current = marker.start(), marker[2]
            own = _is_own(current, marker[3])
    yield text[start:], current if own else ""


def own_files(preprocessed: str) -> set[Path]:
    names = {re.sub(r"\\(.)", r"\1", file) for _, file in _parts(preprocessed) if file}
    return set(filter(Path.is_file, map(Path, names)))


class _Part:
    def __init__(self, text: str, file: str) -> None:
        self._text, self._file = text, file
        unmarked = _MARKER.sub(lambda found: " " * (len(found[0]) - 1) + "\n", text)
        self._code = _LITERAL.sub(lambda found: '"' + "_" * (len(found[0]) - 2) + '"', unmarked)
        """As long as the text, with nothing in it that only looks like code."""

    def rewritten(self) -> str:
        text = self._text
        for start, end, new in sorted([*self._launches(), *self._shared(), *self._assembly()])[
            ::-1
        ]:
            line_breaks = re.findall(r"\n(?:# \d+ .*)?", text[start:end])
            text = text[:start] + new + "".join(line_breaks) + text[end:]
        return text

    def _refuse(self, at: int, what: str) -> GpmError:
        *_, marker = _MARKER.finditer(self._text, 0, at)
        line = int(marker[1]) + self._text.count("\n", marker.end(), at)
        return GpmError(Code.TOOLCHAIN, f"{self._file}:{line}: {what}")

    def _launches(self) -> Iterator[tuple[int, int, str]]:
        for opening in re.finditer(r"<<\s*<", self._code):
            if re.search(
                r"\boperator\s*$", self._code[max(opening.start() - 20, 0) : opening.start()]
            ):
                continue
            closing = re.compile(r">>\s*>(?=\s*\()").search(self._code, opening.end())
            start = self._start_of_kernel(opening.start())
            kernel = " ".join(self._code[start : opening.start()].split())
            if closing is None or not kernel:
                raise self._refuse(opening.start(), "this launch could not be understood.")
            probe = f"[&](auto gpm_of) -> decltype(gpm_of({kernel})) {{ __builtin_trap(); }}"
            call = f"[=](const auto&... gpm_arguments) {{ {kernel}(gpm_arguments...); }}"
            launch = (
                f'::emulator::launch_named("{kernel}", {probe}, {call}, ::emulator::Configuration('
            )
            yield start, opening.end(), launch
            yield closing.start(), closing.end(), "))"

    def _start_of_kernel(self, at: int) -> int:
        """Goes back over something such as `space::table[i].kernel<int, 4>` or `(*pointer)`."""
        code, closers = self._code, {">": "<", ")": "(", "]": "["}
        while True:
            at = len(code[:at].rstrip())
            last = code[at - 1]
            if last in closers:
                depth = 0
                while at > 0:
                    at -= 1
                    depth += (code[at] == last) - (code[at] == closers[last])
                    if depth == 0:
                        break
                if last == ")":
                    return at
                continue
            while code[at - 1].isalnum() or code[at - 1] == "_":
                at -= 1
            before = code[:at].rstrip()
            joint = next((j for j in ("::", ".", "->") if before.endswith(j)), None)
            if joint is None:
                return at
            at = len(before) - len(joint)
            scoped = re.search(
                r"(?<!\belse)(?<!\breturn)(?<=[\w>\]])\s*$", code[max(at - 80, 0) : at]
            )
            if joint == "::" and not scoped:
                return at

    def _shared(self) -> Iterator[tuple[int, int, str]]:
        dynamic = (
            rf"(?:\bextern{_QUALIFIERS}{_SHARED}|{_SHARED}\s+extern\b)([^;\[]*?)(\w+)\s*\[\s*\]"
        )
        for found in re.finditer(dynamic, self._code):
            kind = " ".join(re.sub(_ALIGNED, "", found[1]).split())
            yield *found.span(), f"{kind}* const {found[2]} = ::emulator::DynamicShared()"
        for found in re.finditer(rf"\bstatic(?={_QUALIFIERS}{_SHARED})", self._code):
            yield *found.span(), ""
        for found in re.finditer(rf"{_SHARED}\s+(static)\b", self._code):
            yield *found.span(1), ""

    def _assembly(self) -> Iterator[tuple[int, int, str]]:
        for found in _ASSEMBLY.finditer(self._code):
            statement = self._text[found.end() : (end := self._code.index(";", found.end()))]
            fence = re.fullmatch(
                r'\s*"\s*(?:membar|fence(?:\.sc|\.acq_rel)?)\.(sys|gl|gpu)\s*;\s*"[\s:]*("memory")?\s*\)\s*',
                statement,
            )
            if fence:
                yield found.start(), end, _PTX_FENCES[fence[1]]
            elif not re.match(r'\s*""\s*[:)]', statement):
                raise self._refuse(
                    found.start(),
                    "the emulator cannot run inline assembly.\nUse an intrinsic, such as "
                    "__threadfence_system or _mm_clwb, or leave it out under #ifdef GPM_EMULATED.",
                )
