"""The columns of Stories."""

PHRASES = {
    "search": ("Search Stories", "搜索 Story"),
    "label": ("Label", "标签"),
    "any_label": ("Any label", "全部标签"),
    "any_priority": ("Any priority", "全部优先级"),
    "columns": ("Columns", "各栏"),
    "unreadable": ("Cannot be read", "无法读取"),
    "none": (
        "No Stories yet. Write the first, or let the next run's Explorer draw them from the goal.",
        "还没有 Story。你可以写下第一个，也可以让下次运行的探索者从目标中找出来。",
    ),
    "no_match": ("No Story matches.", "没有符合条件的 Story。"),
    "clear": ("Clear the filter", "清除筛选"),
    "keys": (
        "Drag a card, or focus one: arrows go from card to card, `m` moves it, `0` to `3` set its priority. "
        "`/` searches, and `n` starts a Story.",
        "拖动卡片，或先选中一张：方向键切换卡片，`m` 移动，`0` 到 `3` 设置优先级。`/` 搜索，`n` 新建 Story。",
    ),
    "move_to": ("Move to", "移到"),
    "menu": ("Move or reprioritise", "移动或调整优先级"),
    "on_human": ("on you", "等你回复"),
    "on_control": ("on an escalation", "等升级事项解决"),
    "on_external": ("on something external", "等外部条件"),
    "held": ("held by max_open_prs", "受 max_open_prs 限制"),
    "after": ("after {id}", "在 {id} 之后"),
    "repeats": ("repeats", "定期重复"),
    "all": ("Show all {count}", "显示全部 {count} 个"),
    "stale": (
        "{id} had just changed, so it was left as it is. Look at it, and try again.",
        "{id} 刚刚有变化，所以没有改动它。请先看一下再试。",
    ),
    "moved": ("{id} is now {state}.", "{id} 现为 {state}。"),
}
