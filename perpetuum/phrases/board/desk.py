"""Questions, escalations and instructions."""

PHRASES = {
    "seen": ("seen {count} times", "出现 {count} 次"),
    "details": ("Impact and evidence", "影响与证据"),
    "answer": ("Answer", "回答"),
    "your_answer": ("Your answer", "你的回答"),
    "answer_to": ("Your answer to {id}", "你对 {id} 的回答"),
    "recommended": ("Use the recommendation", "采用建议"),
    "resolve": ("Resolve", "标记为已解决"),
    "did": ("What you did (optional)", "你做了什么（可不填）"),
    "did_about": ("What you did about {id}", "你对 {id} 做了什么"),
    "unread": ("Not yet read by the team", "团队尚未读到"),
    "none_open": ("No open question or escalation.", "没有待处理的问题或升级事项。"),
    "tell": ("Tell the team", "告诉团队"),
    "tell_hint": (
        "A change of course, a new constraint, something to look into",
        "调整方向、新的约束，或需要调查的事",
    ),
    "send": ("Send", "发送"),
    "wakes": ("The Project Supervisor is woken with it.", "项目主管会被唤醒并读到它。"),
    "next_reads": ("The next run reads it first.", "下次运行会先读到它。"),
    "earlier": ("Earlier", "更早"),
    "older": (
        "{count} older ones are in the files under `{folder}`.",
        "更早的 {count} 条在 `{folder}` 下的文件里。",
    ),
    "told": ("Your instruction is in the inbox.", "你的指示已放入收件箱。"),
    "answered": ("Answered {id}.", "已回答 {id}。"),
    "resolved": ("Resolved {id}.", "已解决 {id}。"),
    "ready": ("{id} is ready again.", "{id} 重新就绪。"),
}
