from collections import Counter

from mammospark.workflows.summary import Summary, Tally


def failure(rejected_clips, frames_each, good_images):
    tally, summary = Tally(later_frames=Counter({True: rejected_clips * (frames_each - 1)})), Summary()
    tally.count(["no"] * rejected_clips * frames_each + [None] * good_images)
    tally.report(summary, "frame")
    return summary.failure


def test_a_clip_counts_as_one_image_towards_failing_a_job():
    assert failure(9, 30, 0) is None
    assert failure(10, 30, 10) is None
    assert failure(10, 30, 9) == "300 of the 309 frames tried were rejected"
