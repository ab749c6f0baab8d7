"""Reading the README and the pages of docs/: their commands, scripts, experiments and files."""

import ast
import builtins
import re
import subprocess
import symtable
import textwrap

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
NAMED = re.compile(r"# ([\w.]+\.(?:py|yaml))\n")


class Page:
    def __init__(self, text):
        self.blocks = [(kind, textwrap.dedent(body)) for kind, body in FENCED.findall(text)]
        assert 2 * len(self.blocks) == text.count("```"), "a fence is not as this test reads them"
        kinds = {kind for kind, _ in self.blocks}
        assert kinds <= {"", "sh", "python", "yaml", "c", "json"}, "this kind would go unseen"

    def of_kind(self, wanted):
        return [body for kind, body in self.blocks if kind == wanted]

    def files(self):
        """The blocks that begin with a comment that names them."""
        return {match[1]: body for _, body in self.blocks if (match := NAMED.match(body))}

    def commands(self):
        """Each with its continuation lines and its here-document."""
        found, pending = [], ""
        for line in "".join(self.of_kind("sh")).splitlines(keepends=True):
            if pending or line.strip()[:1] not in ("", "#"):
                pending += line
                if is_whole(pending):
                    found.append(pending)
                    pending = ""
        assert not pending, f"the shell cannot read: {pending}"
        return found

    def script(self):
        """The Python blocks but the files and the fragments, each after those that it builds on."""
        script = ""
        for body in self.of_kind("python"):
            if NAMED.match(body):
                continue
            if missing := undefined_names(script + body):
                statements = ast.parse(body).body
                imports = any(isinstance(each, ast.Import | ast.ImportFrom) for each in statements)
                assert not imports, f"a script never defines {missing}:\n{body}"
            else:
                script += body
        return script

    def experiments(self):
        """The YAML blocks that say what to run."""
        what = re.compile(r"^(run|command|trainable):", re.MULTILINE)
        return [body for body in self.of_kind("yaml") if what.search(body)]


def is_whole(command):
    if command.endswith("\\\n"):
        return False
    parsed = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
    return not parsed.stderr  # an open here-document is only a warning


def undefined_names(source):
    module = symtable.symtable(source, "the page", "exec")
    defined = {each.get_name() for each in module.get_symbols() if each.is_local()}
    used, scopes = set(), [module]
    for scope in scopes:
        used |= {each.get_name() for each in scope.get_symbols() if each.is_global()}
        scopes += scope.get_children()
    return used - defined - set(dir(builtins))
