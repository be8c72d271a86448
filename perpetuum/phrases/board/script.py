"""What the page's own script says."""

PHRASES = {
    "refused": (
        "The board has stopped answering this page. Run perpetuum web to open it again.",
        "看板已不再响应此页。请执行 perpetuum web 重新打开。",
    ),
    "offline": (
        "The board is out of reach, so this page may be out of date. Trying again…",
        "连不上看板，此页可能已过时。正在重试…",
    ),
    "unsent": (
        "The board is out of reach, so this may not have been saved. Try again: nothing is done twice.",
        "连不上看板，可能尚未保存。请重试，不会重复执行。",
    ),
    "too_large": (
        "This is too large to save. Put the bulk in a file, and name its path.",
        "内容太大，无法保存。请把主要内容放进文件，再写上它的路径。",
    ),
    "odd_reply": ("The board's reply did not arrive whole. Try again.", "看板的回复不完整，请重试。"),
    "gone": (
        "This was closed or removed elsewhere. Your text is kept until you leave the page.",
        "此项已在别处关闭或删除。离开本页之前，你写的内容都会保留。",
    ),
    "mine": ("Keep mine", "保留我的"),
    "theirs": ("Keep what is saved now", "保留现已保存的"),
    "both": ("Keep both", "两者都保留"),
    "nothing": ("(nothing)", "（空）"),
}
