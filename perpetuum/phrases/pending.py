"""What waits for the human. Each sentence has a twin, NAME_fix, that says what to do."""

PHRASES = {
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
}
