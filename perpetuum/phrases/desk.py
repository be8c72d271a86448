"""inbox.md, questions.md and escalations.md. Files are read by these headings and labels too."""

PHRASES = {
    "instruction.title": ("Inbox", "收件箱"),
    "instruction.hint": (
        "Your instructions to the team. It notes under each one what it did.",
        "你给团队的指示。团队处理后，会在每条下面写明做了什么。",
    ),
    "instruction.closed": ("Handled", "已处理"),
    "instruction.replies": ("New", "人类追加（待处理）"),
    "instruction.replies_hint": (
        "Type at the end of this file, or run: perpetuum tell PROJECT TEXT",
        "直接写在文件末尾，或运行：perpetuum tell PROJECT TEXT",
    ),
    "instruction.reply_label": ("**You wrote:**", "**你的指示：**"),
    "question.title": ("Questions", "问题"),
    "question.hint": (
        "Type your answer under a question and save, or run: perpetuum answer PROJECT ID TEXT",
        "在问题下方写下回答并保存，或运行：perpetuum answer PROJECT ID TEXT",
    ),
    "question.open": ("Open", "待人类回答"),
    "question.closed": ("Answered", "已吸收"),
    "question.replies": ("Replies", "人类回复（追加区）"),
    "question.replies_hint": (
        "You can also answer here. Start the line with the question's id.",
        "也可以在这里回答，以问题编号开头。",
    ),
    "question.reply_label": ("**Your answer:**", "**你的回答：**"),
    "escalation.title": ("Escalations", "故障上报"),
    "escalation.hint": (
        "Once a fault is fixed, type a word under it and save, or run: perpetuum resolve PROJECT ID",
        "故障排除后，在它下方写一句话并保存，或运行：perpetuum resolve PROJECT ID",
    ),
    "escalation.open": ("Open", "待处理"),
    "escalation.closed": ("Resolved", "已恢复"),
    "escalation.replies": ("Replies", "人类回复（追加区）"),
    "escalation.replies_hint": (
        "You can also reply here. Start the line with the escalation's id.",
        "也可以在这里回复，以故障编号开头。",
    ),
    "escalation.reply_label": ("**Your reply:**", "**你的回复：**"),
    "label.background": ("Background", "背景"),
    "label.impact": ("Impact", "影响"),
    "label.evidence": ("Evidence", "证据"),
    "label.recommendation": ("Recommendation", "建议"),
    "label.decision": ("Decision needed", "需要你决定"),
    "label.absorbed": ("What the team did", "团队的处理"),
    "label.recovered": ("Recovered by itself", "已自行恢复"),
    "question.notice": ("{project} asks: {title}", "{project} 有问题要问：{title}"),
    "escalation.notice": ("{project} needs help: {title}", "{project} 需要处理：{title}"),
    "replied": ("{id} ({title}) The human replied:\n{reply}", "{id}（{title}）人类的回复：\n{reply}"),
    "closed": ("{id} ({title}) is closed.", "{id}（{title}）已关闭。"),
}
