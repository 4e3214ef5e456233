import subprocess
import sys

from orchestrator.runtimes.agent_code import agent_archive

WHERE = "import sys; sys.path.insert(0, sys.argv[1]); from device_agents import agent; print(agent.__file__)"


def loaded_by(python):
    archive = agent_archive("ort")
    return (
        subprocess.check_output([python, "-I", "-S", "-c", WHERE, archive], text=True)
        .strip()
        .removeprefix(str(archive))
    )


def test_the_hosts_version_of_python_gets_bytecode_and_another_gets_the_source(python37):
    assert (loaded_by(sys.executable), loaded_by(python37)) == ("/device_agents/agent.pyc", "/device_agents/agent.py")
