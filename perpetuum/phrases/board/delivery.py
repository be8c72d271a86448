"""A milestone delivery."""

PHRASES = {
    "tasks": ("Tasks", "任务"),
    "task": ("Task {id}", "任务 {id}"),
    "after": ("after {ids}", "在 {ids} 之后"),
    "red": ("Red", "未通过"),
    "milestone": ("Milestone {id}: {title}", "里程碑 {id}：{title}"),
    "final": ("Final review", "最终评审"),
    "merged": ("{done} of {count} merged", "已合并 {done} / {count}"),
    "deferred": ("Deferred", "已延后"),
    "architecture": ("Architecture", "架构"),
    "limits": ("Known limits", "已知局限"),
    "known_issue": ("`{command}` failed before any work began.", "`{command}` 在开工之前就已失败。"),
    "approved_checks": ("Checks as approved", "批准时的检查"),
    "target": ("Target", "目标分支"),
    "moves": ("Next moves", "下一步"),
    "decisions": ("Decisions", "决定"),
    "trade_off": ("Trade-off: {text}", "代价：{text}"),
}
