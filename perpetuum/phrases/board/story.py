"""One Story's page, and its form."""

PHRASES = {
    "new": ("New Story", "新建 Story"),
    "edit": ("Edit {id}", "编辑 {id}"),
    "create": ("Create", "创建"),
    "created": ("Created {id}.", "已创建 {id}。"),
    "saved": ("Saved {id}.", "已保存 {id}。"),
    "ends_agents": (
        "Agents are working on {id}. Changing its status ends them. Go on?",
        "Agent 正在处理 {id}。更改状态会结束它们。要继续吗？",
    ),
    "summary_hint": ("One complete result that can be verified", "一个完整且可验证的成果"),
    "labels_hint": ('bug, checkout, "one, with a comma"', '缺陷，结账，"含，逗号的"'),
    "body_hint": (
        "Markdown: background, outcome, scope, acceptance criteria. "
        "Left empty, a new Story gets these headings.",
        "Markdown：背景、预期成果、范围、验收标准。留空则自动加上这些标题。",
    ),
    "more": ("Dependencies, checks and repeats", "依赖、检查与重复"),
    "add_dependency": ("Add a dependency", "添加依赖"),
    "dependency_hint": ("Type a title or an id", "输入标题或编号"),
    "add_check": ("Add a check", "添加检查"),
    "checks_hint": (
        "One shell command in each box. Enter starts the next check, and Shift+Enter a new line in this one.",
        "每个框一条 shell 命令。按 Enter 添加下一条检查，按 Shift+Enter 在本条内换行。",
    ),
    "checks_late": (
        "The run in hand keeps the checks that it began with.",
        "当前这次运行仍使用它开始时的检查。",
    ),
    "as_saved": ("As it is saved now", "现已保存的内容"),
    "settled": ("Settled with you", "已与你商定"),
    "verdict": ("Verdict", "结论"),
    "rounds": ("Rounds", "轮次"),
    "none_yet": ("none yet", "暂无"),
    "recheck": ("Recheck", "再次查看"),
    "lost": ("Missing or unreadable", "不存在或无法读取"),
    "own_checks": ("Own checks", "自有检查"),
    "ran": ("Checks that ran", "实际运行的检查"),
    "never_ran": ("did not run", "未运行"),
    "too_late": ("added too late for this run", "添加晚了，本次不会运行"),
    "commit": ("Commit", "提交"),
    "changed_nothing": (
        "This Story is done, but it changed nothing.",
        "这个 Story 已完成，但没有改动任何内容。",
    ),
    "cost": ("Cost", "费用"),
    "repeat_of": ("Repeat of", "重复自"),
    "kind": ("Kind", "类型"),
    "updated": ("Updated", "更新于"),
    "created_at": ("Created", "创建于"),
    "file": ("File", "文件"),
}
