"""The five main commands, as the tests of packages, roots and guests try them."""
import pytest

import acceptance

pytestmark = pytest.mark.full


@pytest.mark.parametrize("language, interpreter",
                         [("lua", "lua5.4"), ("lua", "luajit"), ("perl", "perl")])
def test_the_main_commands_give_right_results(box, language, interpreter):
    box.run(*acceptance.command(box, "results", language, interpreter))
    acceptance.judge(box.dir / "results", language)
