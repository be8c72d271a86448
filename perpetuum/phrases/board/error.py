"""A page that cannot be shown, and a write that is refused."""

PHRASES = {
    "401": ("Not signed in", "尚未登录"),
    "403": ("Refused", "已拒绝"),
    "404": ("Not found", "未找到"),
    "other": ("This page cannot be shown", "无法显示此页"),
    "own": (
        "The board hit a fault of its own. Its log has the details.",
        "看板自身出了故障，详情见它的日志。",
    ),
    "host": (
        "The board answers only to localhost and 127.0.0.1. Reach it through `ssh -L`.",
        "看板只响应 localhost 和 127.0.0.1。请通过 `ssh -L` 访问。",
    ),
    "origin": (
        "This request came from another site's page, so it was refused.",
        "这个请求来自其他网站的页面，已被拒绝。",
    ),
    "token": (
        "Run `perpetuum web`, and open the address that it prints to sign this browser in.",
        "请执行 `perpetuum web`，再打开它显示的地址，即可在此浏览器登录。",
    ),
    "malformed": (
        "The request is not what the board's pages send ({cause}). Reload the page.",
        "这个请求不是看板页面发出的格式（{cause}）。请刷新页面。",
    ),
    "no_page": ("The board has no such page.", "看板没有这个页面。"),
    "arrived": (
        "Your earlier try did arrive: {reply} What you changed since is not saved. Send again to save it.",
        "之前那次其实已经送达：{reply}之后的改动尚未保存。如需保存，请再提交一次。",
    ),
    "overlap": (
        "This was also changed elsewhere, in the same place, so nothing is saved yet. "
        "Choose what stays, then save again. All other changes of both sides are kept.",
        "同一处内容在别处也被修改了，所以尚未保存。请选择保留哪一个，然后再次保存。双方的其他改动都会保留。",
    ),
}
