"""The Harness's own files: a new project's, and the headings and notes of a Story."""

PHRASES = {
    "goal.heading": ("# Goal", "# 目标"),
    "goal.hint": (
        "Say the aim, the background, the resources, the limits, and what proves progress.",
        "请写明目标、背景、可用资源、限制，以及什么能证明进展。",
    ),
    "team.prose": (
        "# Team\n\n<!-- How should the agents work? Conventions, what to verify, what to leave alone. -->",
        "# 团队\n\n<!-- 希望各个 Agent 怎样工作？例如约定、需要验证的内容、不要改动的部分。 -->",
    ),
    "history": ("# History\n", "# 历史\n"),
    "waits": ("Waiting ({on}): {reason}", "等待中（{on}）：{reason}"),
    "cancelled": ("Cancelled: {reason}", "已取消：{reason}"),
    "first_step": ("First step: {resume}", "恢复后的第一步：{resume}"),
    "section.background": ("Background", "背景与价值"),
    "section.outcome": ("Outcome", "预期成果"),
    "section.scope": ("Scope", "范围与边界"),
    "section.acceptance": ("Acceptance criteria", "验收标准"),
    "section.progress": ("Progress", "当前进展"),
    "section.evidence": ("Evidence", "证据"),
    "section.decisions": ("Decisions", "重要决定"),
    "section.resume": ("How to resume", "恢复上下文"),
}
