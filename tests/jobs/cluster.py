"""Debian's Slurm with munge: one node, as an ordinary user. Only in the sandbox, as it listens everywhere."""

import getpass
import os
import socket
import subprocess
from contextlib import suppress

import psutil

from tests.support import wait_for

SETTINGS = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=2
ReturnToService=2
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=main Nodes=n1 Default=YES Hidden=YES
"""


class Cluster:
    def __init__(self, folder):
        assert os.environ.get("PERPETUUM_SANDBOX")
        self.folder, self.settings, self.daemons = folder, folder / "slurm.conf", {}
        self.environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin", "SLURM_CONF": str(self.settings)}

    def __enter__(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        self.settings.write_text(SETTINGS.format(host=host, user=getpass.getuser(), folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        for name in ("state", "spool"):
            (folder / name).mkdir()
        self.ask("mungekey", "-c", "-k", folder / "key")
        files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
        self.start("munged", "-F", "-f", *(f"--{option}={folder / name}" for option, name in files.items()))
        wait_for((folder / "munge").exists, explain=self.logs)
        self.start("slurmd", "-D", "-N", "n1")
        self.start_controller()
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.daemons)):
            self.stop(name)
        for process in psutil.process_iter():  # The steps of its jobs leave their daemon.
            with suppress(psutil.Error):
                if process.environ().get("SLURM_CONF") == str(self.settings) and process.pid != os.getpid():
                    process.kill()

    def start(self, program, *arguments):
        with (self.folder / f"{program}.log").open("a") as log:
            self.daemons[program] = subprocess.Popen(
                [program, *arguments], env=self.environment, stdout=log, stderr=log
            )

    def start_controller(self):
        self.start("slurmctld", "-D")
        up = ("idle", "mixed", "allocated")  # After a restart, a queued job may fill the node at once.
        wait_for(lambda: self.ask("sinfo", "--all", "-h", "-o", "%T") in up, explain=self.logs)

    def stop(self, program):
        daemon = self.daemons.pop(program)
        daemon.terminate()
        daemon.wait(30)

    def ask(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout.strip()

    def logs(self):
        return "\n".join(path.read_text()[-3000:] for path in self.folder.glob("*.log"))
