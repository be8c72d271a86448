"""The headings and labels that we write into users' files and find there again.

They are part of those files' format, so they are never reworded, and reading a file loads no catalogue.
Each is in English, then in Chinese, and then as people also write it.
"""

GOAL = ("# Goal", "# 目标")
HISTORY = ("# History\n", "# 历史\n")
STORY = {
    "background": ("Background", "背景与价值", "Background and value", "背景"),
    "outcome": ("Outcome", "预期成果", "Expected outcome"),
    "scope": ("Scope", "范围与边界", "范围"),
    "acceptance": ("Acceptance criteria", "验收标准", "Acceptance"),
    "progress": ("Progress", "当前进展", "进展"),
    "evidence": ("Evidence", "证据"),
    "decisions": ("Decisions", "重要决定", "决定"),
    "resume": ("How to resume", "恢复上下文", "Resume"),
}

# inbox.md, questions.md and escalations.md
DESK_SECTIONS = {
    "instruction": {"closed": ("Handled", "已处理"), "replies": ("New", "人类追加（待处理）")},
    "question": {
        "open": ("Open", "待人类回答"),
        "closed": ("Answered", "已吸收"),
        "replies": ("Replies", "人类回复（追加区）"),
    },
    "escalation": {
        "open": ("Open", "待处理"),
        "closed": ("Resolved", "已恢复"),
        "replies": ("Replies", "人类回复（追加区）"),
    },
}
DESK_REPLY = {
    "instruction": ("**You wrote:**", "**你的指示：**"),
    "question": ("**Your answer:**", "**你的回答：**"),
    "escalation": ("**Your reply:**", "**你的回复：**"),
}
# What an entry quotes: the five parts of an Ask, in order, the options, and the kinds of note.
DESK_LABELS = {
    "background": ("Background", "背景"),
    "impact": ("Impact", "影响"),
    "evidence": ("Evidence", "证据"),
    "recommendation": ("Recommendation", "建议"),
    "decision": ("Decision needed", "需要你决定"),
    "option1": ("Alternative 1", "备选一"),
    "option2": ("Alternative 2", "备选二"),
    "absorbed": ("What the team did", "团队的处理"),
    "recovered": ("Recovered by itself", "已自行恢复"),
    "withdrawn": ("Withdrawn", "已撤回"),
    "untaken": ("The text above was not taken as an answer", "以上文字未被当作回答"),
}
