"""Jobs that outlive a run."""

PHRASES = {
    "none": ("No job yet.", "还没有作业。"),
    "unknown": (
        "{project} has no job {id}. Only the newest jobs are kept.",
        "{project} 没有作业 {id}。只保留最近的作业。",
    ),
    "cancel": ("Cancel job", "取消作业"),
    "cancel_ask": ("End this job? What it has not saved is lost.", "要结束这个作业吗？未保存的内容会丢失。"),
    "log": ("The output of {id}", "{id} 的输出"),
    "whole": ("More of it: `perpetuum job logs {id} -n 1000`", "查看更多：`perpetuum job logs {id} -n 1000`"),
    "going_on": ("Its jobs go on: {ids}.", "它的作业仍在运行：{ids}。"),
    "on_local": ("on this machine", "在本机"),
    "on_slurm": ("on Slurm", "在 Slurm 上"),
}
