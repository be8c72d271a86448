"""The words of a report that are not in its templates."""

PHRASES = {
    "unknown": ("unknown", "未知"),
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
    "unread_held": ("No model was called: {remark}.", "没有调用模型：{remark}。"),
    "unread_silent": ("It ended its turn without a report.", "它没有提交解读就结束了。"),
    "unread_late": ("It did not finish within {limit}.", "它没有在 {limit} 内完成。"),
    "unread_stopped": ("It was stopped.", "它被停止了。"),
    "unread_untrusted": ("{client} does not trust {folder}. {fix}", "{client} 尚未信任 {folder}。{fix}"),
    "notice_title": (
        "{project}, {day}: {needs} for you, {done} done",
        "{project} {day} 日报：{needs} 项待你处理，完成 {done} 项",
    ),
}
