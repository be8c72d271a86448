"""Where a delivery stands. The command line, which agents read, always takes the English."""

PHRASES = {
    "merged": ("{done} of {all} tasks merged into {target}", "{all} 个任务中已有 {done} 个合并到 {target}"),
    "and_dropped": ("{so_far}, {count} taken out of the plan", "{so_far}，{count} 个已移出计划"),
    "and_changed": ("{so_far}, with changed checks", "{so_far}，检查已被修改"),
    "finished": ("Finished: {merged}.", "已完成：{merged}。"),
    "to_approve": ("Waiting for the human to approve the {stage}.", "等待用户批准{stage}。"),
    "to_approve_again": ("Waiting for the human to approve the {stage} again.", "等待用户重新批准{stage}。"),
    "intent": ("intent", "意图"),
    "spec": ("spec", "规格"),
    "plan": ("plan", "计划"),
    "unreadable": ("plan.md cannot be read.", "无法读取 plan.md。"),
    "to_finish": ("Ready to finish: {merged}.", "可以收尾：{merged}。"),
    "in_final": ("Final review, {state}: {merged}.", "最终评审，{state}：{merged}。"),
    "in_milestone": (
        "Milestone {id} of {all}, {state}: {merged}.",
        "里程碑 {id}（共 {all} 个），{state}：{merged}。",
    ),
    "WAITING": ("waiting", "等待中"),
    "BUILDING": ("building", "构建中"),
    "FIXING": ("fixing", "修复中"),
    "REVIEW_DUE": ("review due", "待评审"),
    "approve": ("Review, round {round}: approved{rest}", "第 {round} 轮评审：通过{rest}"),
    "request-changes": (
        "Review, round {round}: changes requested{rest}",
        "第 {round} 轮评审：要求修改{rest}",
    ),
    "fixes": (" ({fixes})", "（{fixes}）"),
    "deferred": (", {count} deferred", "，{count} 项推迟处理"),
    "dropped": (
        "Taken out of the plan, and not merged: task {tasks}.",
        "已移出计划且未合并：任务 {tasks}。",
    ),
    "task_note": ("Task {id}: {note}", "任务 {id}：{note}"),
    "debt": ("Debt in milestone {id}: {text}", "里程碑 {id} 的技术债：{text}"),
    "final_debt": ("Debt in the whole codebase: {text}", "整个代码库的技术债：{text}"),
    "flaky": (
        "`{command}` is flaky: it failed and then passed on one commit.",
        "`{command}` 不稳定：在同一个提交上先失败后通过。",
    ),
}
