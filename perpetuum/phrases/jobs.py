"""Jobs that outlive a run."""

PHRASES = {
    "state.queued": ("queued", "排队中"),
    "state.running": ("running", "运行中"),
    "state.succeeded": ("succeeded", "成功"),
    "state.failed": ("failed", "失败"),
    "state.cancelled": ("cancelled", "已取消"),
    "state.lost": ("lost", "已丢失"),
    "for": ("{state} for {length}", "{state}，已用时 {length}"),
    "after": ("{state} after {length}", "{state}，用时 {length}"),
    "line": ('{id} "{title}": {state}', "{id}「{title}」：{state}"),
    "because": ("{line} ({cause})", "{line}（{cause}）"),
    "cause.exit": ("exit code {code}", "退出码 {code}"),
    "cause.signal": (
        "exit code {code}, as from signal {detail}",
        "退出码 {code}，可能是被信号 {detail} 终止",
    ),
    "cause.timeout": ("it reached its timeout of {limit}", "达到了 {limit} 的时限"),
    "cause.memory": ("it ran out of memory", "内存不足"),
    "cause.killed": ("it was killed", "被强制终止"),
    "cause.human": ("a person ended it on purpose", "由用户主动终止"),
    "cause.outside": ("it was stopped outside perpetuum", "在 perpetuum 之外被停止"),
    "cause.forced": (
        "{manager} has not confirmed that, so it may still run",
        "{manager} 没有确认，它可能仍在运行",
    ),
    "cause.lost": (
        "it left no result, as after a reboot or a logout",
        "没有留下结果，例如因为重启或注销",
    ),
    "cause.slurm": ("Slurm says {detail}", "Slurm 的状态为 {detail}"),
    "cause.pending": ("Slurm's reason: {detail}", "Slurm 给出的原因：{detail}"),
    "cause.unknown": (
        "unknown at present, as {manager} does not answer: {detail}",
        "{manager} 没有响应，目前状态未知：{detail}",
    ),
    "silent": ("(no output)", "（没有输出）"),
    "ended": ("The job {job}", "作业 {job}"),
    "waits": ("Its jobs go on without the agents: {ids}.", "agent 已关闭，作业继续运行：{ids}。"),
    "resume": (
        "See how the jobs ended, and go on from their results. Do not repeat one that succeeded. "
        "If a person ended one, find out why before you start it again.",
        "先看作业的结果，再据此继续。已经成功的作业不要重做。被用户终止的作业，先弄清原因再重新启动。",
    ),
    "said": ("{name} said: {text}", "{name} 说：{text}"),
    "hold": ("it waits for its jobs: {ids}", "正在等待作业结束：{ids}"),
    "hold.folder": (
        "jobs work in the project's folder, so no Story starts there until they end: {ids}",
        "有作业正在项目目录中运行，结束之前不会在那里开始任何 Story：{ids}",
    ),
    "strays": (
        "Clean-up ended what an agent had left running. Work that must outlive an agent needs "
        "`perpetuum job start -- COMMAND`.\n{commands}",
        "清理时终止了 agent 遗留的进程。需要在 agent 结束后继续运行的工作，"
        "请使用 `perpetuum job start -- COMMAND`。\n{commands}",
    ),
}
