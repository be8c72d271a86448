"""The sentences that code says to the human, in each language. A cause that we only pass on stays English."""

_PHRASES = {
    "stray_reply": (
        'Your reply "{text}" names no open item, so it counts as an instruction and has closed nothing.',
        "你的回复“{text}”没有写明某个未决事项的编号，因此只算作一条指示，没有关闭任何事项。",
    ),
    "stray_reply_fix": (
        "If it was an answer, type it under its item.",
        "如果这是回答，请把它写在对应事项的下方。",
    ),
    "folder_gone": ("The folder {folder} is gone, so no run starts.", "目录 {folder} 不存在，运行无法开始。"),
    "folder_gone_fix": ("Restore it, or correct `path` in {file}.", "请恢复它，或修改 {file} 中的 `path`。"),
    "no_goal": ("The project has no goal, so no run starts.", "项目还没有目标，运行不会开始。"),
    "no_goal_fix": ("Write one in {file}.", "请在 {file} 中写下目标。"),
    "dependency": ("{story} {problem}.", "{story} 的依赖无法满足（{problem}）。"),
    "dependency_fix": (
        "Correct its `depends_on`, or run `perpetuum story cancel {project} {story}`.",
        "请修改它的 `depends_on`，或运行 `perpetuum story cancel {project} {story}`。",
    ),
    "stranded": (
        '{story} "{title}" waits, but with no open question, escalation or recheck that would wake it.',
        "{story}“{title}”在等待，但没有任何未决的问题、故障或复查时间能唤醒它。",
    ),
    "stranded_fix": (
        "When it can go on, run `perpetuum story update {project} {story} --status ready`.",
        "可以继续时，请运行 `perpetuum story update {project} {story} --status ready`。",
    ),
    "branch": (
        '{story} "{title}" is done on the branch {branch}, which is yours to merge.',
        "{story}“{title}”已在分支 {branch} 上完成，等你合并。",
    ),
    "branch_fix": (
        "In {folder}, run `git merge {branch}`, or else delete that branch.",
        "请在 {folder} 中运行 `git merge {branch}`，或删除该分支。",
    ),
    "unread_interrupted": (
        "It is still at work, or was interrupted.",
        "它仍在工作，或已被中断。",
    ),
    "unread_quiet": (
        "The project is paused and nothing has happened, so no model was called.",
        "项目已暂停且没有新情况，因此没有调用模型。",
    ),
    "unread_limit": (
        "A usage limit holds {client} until {until}.",
        "{client} 已达到用量上限，到 {until} 才恢复。",
    ),
    "unread_budget": ("Today's token budget is spent.", "今天的 token 预算已用完。"),
    "unread_silent": ("It ended its turn without a report.", "它没有提交解读就结束了。"),
    "unread_late": ("It did not finish within {limit}.", "它没有在 {limit} 内完成。"),
    "unread_stopped": ("It was stopped.", "它被停止了。"),
    "unread_untrusted": ("{client} does not trust {folder}. {fix}", "{client} 尚未信任 {folder}。{fix}"),
    "notice_title": (
        "{project}, {day}: {needs} for you, {done} done",
        "{project} {day} 日报：{needs} 项待你处理，完成 {done} 项",
    ),
}


def phrase(name: str, language: str, /, **values: object) -> str:
    return _PHRASES[name][language == "zh"].format(**values)
