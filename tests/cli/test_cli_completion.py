import shell

SCRIPT = """
fieldwarp --install-completion >&2
source ~/.bashrc
function=$(complete -p fieldwarp | sed 's/.*-F //; s/ .*//')
for line in "fieldwarp matrix r" "fieldwarp seal --sig"; do
  COMP_WORDS=($line)
  COMP_CWORD=2 $function fieldwarp
  echo "${COMPREPLY[@]}"
done
"""


def test_bash_completes_commands_and_options(tmp_path):
    assert shell.run(SCRIPT, tmp_path).splitlines() == ["rank rref", "--signing-key"]
