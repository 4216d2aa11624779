import pkgutil
import re

import dsh_acp.seams


def test_the_index_sorts_every_seam_into_one_kind():
    rows = re.findall(r"^    [\w ]+: +(.*)", dsh_acp.seams.__doc__, re.MULTILINE)
    listed = sorted(name for row in rows for name in row.split(", "))
    modules = pkgutil.iter_modules(dsh_acp.seams.__path__)
    assert listed == sorted(module.name for module in modules if not module.name.startswith("_"))
