"""A study file's command and templates: checked once, then filled in for each run."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from krigo.checks import suggestion
from krigo.cli.programs.folder import Input
from krigo.cli.programs.supervisor import STDERR, STDOUT
from krigo.cli.studyfile import StudyFile

PARAMS = "params.json"

_SHELL_WORDS = {"|", "<", ">", ">>", "2>", "2>&1", "&&", "||"}
# Programs that queue a job and print its id: how each is told to wait, and a pattern for that.
_SUBMITTERS = {
    "sbatch": ("--wait", r"--wait|-W"),
    "bsub": ("-K", r"-K"),
    "qsub": ("-sync y or -W block=true", r"-sync y(es)?|(-W)?block=true"),
}


class Command:
    def __init__(self, file: StudyFile) -> None:
        settings = file.settings
        if settings.command is None:
            raise ValueError(
                f"{file.path} has no `command`: add one, or run its trials yourself with "
                f"`krigo ask` and `krigo tell`"
            )
        self._words, self._result = settings.command, settings.result
        self._home = file.path.parent.resolve()
        names = [*file.space.names, "id", "seed", "replicates", "study_dir", "trial_dir"]
        names += ["alternative"] * (settings.goal == "rank")
        # ${name} is a shell's own variable, even if we have one of that name.
        self._placeholder = re.compile(rf"(?<!\$)\{{({'|'.join(map(re.escape, names))})\}}")
        try:
            self._templates = self._read_templates(settings.templates)
            texts = [*self._words, *(_decode(t.content) for t in self._templates.values())]
            used = {name for text in texts for name in self._placeholder.findall(text)}
            _check_spelling(texts, set(names) - used, names)
            _check_words(self._words, self._result)
            self._check_result()
            self._check_program()
        except ValueError as error:
            raise ValueError(f"{file.path}: {error}") from None
        contents = {name: _decode(template.content) for name, template in self._templates.items()}
        # Patterns count only if there are any, so that a study without them keeps its fingerprint.
        parts = [self._words, self._result, contents, *filter(None, [settings.patterns])]
        program = json.dumps(parts, sort_keys=True)
        self.fingerprint = hashlib.sha256(program.encode()).hexdigest()
        self.takes_replicates = "replicates" in used

    def arguments(self, values: Mapping[str, Any], folder: Path) -> list[str]:
        program, *others = self._words
        name = self._fill(program, values, folder)
        found = str(folder / name) if self._is_in_folder(name) else self._find(name)
        return [found or name, *(self._argument(word, values, folder) for word in others)]

    def inputs(self, values: Mapping[str, Any], folder: Path) -> dict[str, Input]:
        files = {PARAMS: Input(_encode(json.dumps(values, indent=2, ensure_ascii=False) + "\n"))}
        for name, (content, executable) in self._templates.items():
            files[name] = Input(_encode(self._fill(_decode(content), values, folder)), executable)
        return files

    def _fill(self, text: str, values: Mapping[str, Any], folder: Path) -> str:
        known = {"study_dir": self._home, "trial_dir": folder, **values}
        return self._placeholder.sub(lambda match: _as_text(known[match[1]]), text)

    def _argument(self, word: str, values: Mapping[str, Any], folder: Path) -> str:
        """The program runs in the trial's folder, so a file beside the study needs a full path."""
        text = self._fill(word, values, folder)
        if self._is_in_folder(text):
            return text
        # Unlike Path's, these tests take any text, such as a script too long for a file name.
        path = self._home / text
        if word.startswith(("./", "../")) and os.path.exists(path):  # noqa: PTH110
            return str(path)
        return str(path) if word == text and os.path.isfile(path) else text  # noqa: PTH113

    def _is_in_folder(self, name: str) -> bool:
        own = [*self._templates, PARAMS, *filter(None, [self._result])]
        return Path(name) in map(Path, own)

    def _find(self, program: str) -> str | None:
        on_path = None if "/" in program else shutil.which(program)
        found = on_path or shutil.which(self._home / Path(program).expanduser())
        return found and str(Path(found).absolute())

    def _read_templates(self, paths: list[str]) -> dict[str, Input]:
        templates: dict[str, Input] = {}
        for given in paths:
            path = self._home / given
            if not path.is_file():
                near = suggestion(given, (other.name for other in self._home.iterdir()))
                raise ValueError(f"templates: there is no file {path}{near}")
            if path.name in (*templates, PARAMS, STDOUT, STDERR):
                raise ValueError(f"templates: a trial's folder has a {path.name} already")
            templates[path.name] = Input(path.read_bytes(), os.access(path, os.X_OK))
        return templates

    def _check_result(self) -> None:
        if self._result is None:
            return
        path = Path(self._result)
        if path.is_absolute() or ".." in path.parts or str(path) in (".", PARAMS, *self._templates):
            raise ValueError(
                "result: it must be a file that the program writes in the trial's own folder, as "
                'in result = "result.json"'
            )

    def _check_program(self) -> None:
        program = self._words[0]
        if self._placeholder.search(program) and " " not in program:
            return  # it is known only when a trial runs
        if self._find(program) or self._is_in_folder(program):
            return
        if (self._home / program).is_file():
            fix = f"is not executable: run `chmod +x {program}`, or name its interpreter first"
        elif " " in program:
            fix = f"was not found; give each argument by itself: {json.dumps(program.split())}"
        else:
            fix = f"was not found, on the PATH or in {self._home}"
        raise ValueError(f"command: {program!r} {fix}")


def _check_spelling(texts: list[str], unused: set[str], names: list[str]) -> None:
    """Other braces pass through, unless they look like a name that is used nowhere."""
    for word in {word for text in texts for word in re.findall(r"(?<!\$)\{([\w ]+)\}", text)}:
        if word not in names and (near := suggestion(word.strip(), unused)):
            raise ValueError(f"the placeholder {{{word}}} is not a variable{near}")


def _check_words(words: list[str], result: str | None) -> None:
    if stray := _SHELL_WORDS.intersection(words):
        raise ValueError(
            f"command: {min(stray)!r} needs a shell, and none is involved; write "
            f'["sh", "-c", "..."], or put the steps in a script'
        )
    line = " ".join(words)
    for name, (option, pattern) in _SUBMITTERS.items():
        submits = re.search(rf"(^|[\s/;&|(]){name}(\s|$)", line)
        if submits and not (result and re.search(rf"\s({pattern})(\s|$)", line)):
            raise ValueError(
                f"command: {name} prints a job id, which is not a result. Give it {option}, and "
                f'name the file that the job writes, as in result = "result.json"'
                + "; or use srun"
                * (name == "sbatch")
            )


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    return "" if value is None else str(value)


# A template keeps its line ends, and any bytes that are not UTF-8.
def _decode(content: bytes) -> str:
    return content.decode("utf-8", "surrogateescape")


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
