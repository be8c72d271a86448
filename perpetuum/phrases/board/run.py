"""Runs, their terminals and their rounds."""

PHRASES = {
    "requested": ("A run is requested.", "已请求运行。"),
    "under_way": ("A run is under way already.", "已经在运行了。"),
    "stopped": ("The run has stopped. Its work is kept.", "运行已停止，已做的工作都保留着。"),
    "none_alive": ("No run is alive.", "当前没有运行。"),
    "unknown": (
        "{project} has no run {id}. Only the newest runs are kept.",
        "{project} 没有运行 {id}。只保留最近的运行。",
    ),
    "skipped": (
        "The timer fired {time}, and started no run: {reason}",
        "定时器在{time}触发，但没有运行：{reason}",
    ),
    "none": ("No run yet.", "还没有运行过。"),
    "first": ("The first is due {time}.", "第一次将在{time}。"),
    "choosing": ("Choosing a Story", "正在挑选 Story"),
    "unclaimed": ("No Story was claimed", "没有认领 Story"),
    "took": ("took {length}", "用时 {length}"),
    "changed": ("Changed during this run: {names}", "本次运行期间有改动：{names}"),
    "died": (
        "Its keeper died. The next run clears it away, and takes the Story up again.",
        "守护进程（keeper）意外结束。下次运行会先清理，再继续这个 Story。",
    ),
    "terminals": ("Terminals", "终端"),
    "last_screens": ("Last screens", "最后的画面"),
    "screen": ("The screen of {name}", "{name} 的画面"),
    "no_screen": ("(no screen)", "（没有画面）"),
    "brief": ("Brief", "任务说明"),
    "report": ("Report", "汇报"),
    "validation": ("Validation", "验证"),
    "round": ("Round {number}", "第 {number} 轮"),
    "accepted": ("Accepted", "通过"),
    "rejected": ("Rejected", "退回"),
    "flaky": (
        "`{command}` failed, and then passed on the same code.",
        "`{command}` 先失败，随后在同样的代码上通过。",
    ),
    "passed": ("`{command}` passed", "`{command}` 通过"),
    "no_output": ("(no output)", "（没有输出）"),
}
