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
    "branch.holding": (
        '{story} "{title}" is done on the branch {branch}. {held} waits until you merge that.',
        "{story}“{title}”已在分支 {branch} 上完成。{held} 要等你合并之后才能开始。",
    ),
    "branch.holding_fix": (
        "Run `perpetuum story merge {project} {story}`, or `git merge {branch}` in {folder}. "
        "Deleting that branch ends the wait too.",
        "请运行 `perpetuum story merge {project} {story}`，"
        "或在 {folder} 中运行 `git merge {branch}`。删除该分支也会结束等待。",
    ),
    "in_place.no_prepare": (
        "{story} was checked in place: the checks do not pass in a fresh checkout, so what git lacks may "
        "have helped.",
        "{story} 是原地检查的：检查在全新的检出中无法通过，因此可能借助了 git 之外的文件。",
    ),
    "in_place.no_prepare_fix": (
        "In {file}, add `prepare` with the commands that install what they need, and `copy` for files such "
        "as .env. Try it with `perpetuum doctor {project} --checks`.",
        "请在 {file} 中用 `prepare` 写明安装依赖的命令，用 `copy` 列出 .env 之类的文件，再运行 `perpetuum "
        "doctor {project} --checks` 试一下。",
    ),
    "in_place.no_commit": (
        "{story} was checked in place, since it committed nothing.",
        "{story} 没有提交任何内容，因此是原地检查的。",
    ),
    "in_place.no_commit_fix": (
        "Set `workspace: merge` in {file}, and every Story is checked in a fresh checkout.",
        "在 {file} 中设置 `workspace: merge`，每个 Story 就都会在全新的检出中检查。",
    ),
    "in_place.no_git": (
        "{story} was checked in place, since the project is in no git repository.",
        "项目不在 git 仓库中，因此 {story} 是原地检查的。",
    ),
    "in_place.no_git_fix": (
        "Run `git init` there and commit, then set `workspace: merge` in {file}.",
        "请在其中运行 `git init` 并提交，然后在 {file} 中设置 `workspace: merge`。",
    ),
    "in_place.borrowed": ("{story} was checked in place. {borrowed}.", "{story} 是原地检查的。{borrowed}。"),
    "in_place.borrowed_fix": (
        "In {file}, name the checks' files and programs by relative paths, and install them with `prepare`.",
        "请在 {file} 中用相对路径指明检查所用的文件和程序，并用 `prepare` 安装它们。",
    ),
    "branch_fix": (
        "Run `perpetuum story merge {project} {story}`, or `git merge {branch}` in {folder}, "
        "or else delete that branch.",
        "请运行 `perpetuum story merge {project} {story}`，"
        "或在 {folder} 中运行 `git merge {branch}`，或删除该分支。",
    ),
}
