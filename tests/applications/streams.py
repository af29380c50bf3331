"""Kafka Streams gives exact results while agents and instances are killed."""

from tempfile import mkdtemp

from clicks import AN_HOUR_AGO, MINUTE, USERS, check, region_of, time_of
from scenario import BROKERS, Feed, Jvm, Reader, Writer, agent, compile_java, create_topic, eventually, run


def start_instance():
    """Its state folder is empty, so whatever it knows comes from the changelogs."""
    return Jvm("streams", "ClicksByRegion", BROKERS, mkdtemp(dir="."))


def await_running(*instances):
    eventually("the instances run", lambda: all(each.said("state")[-1:] == ["RUNNING"] for each in instances))


def main():
    compile_java("streams", "ClicksByRegion.java")
    for topic in ["users", "clicks", "located", "counts"]:
        create_topic(topic)
    writer, counts = Writer(), Reader("counts")
    for user in range(USERS):
        writer.write("users", f"user-{user}", region_of(user), timestamp=AN_HOUR_AGO - MINUTE)
    writer.flush()

    first, second = start_instance(), start_instance()
    await_running(first, second)
    feed = Feed(lambda click: writer.write("clicks", str(click), f"user-{click % USERS}", timestamp=time_of(click)))
    counts.await_more("clicks are counted")

    def await_catching_up(what):
        # Mere progress could come from the tasks that a kill did not touch.
        wanted = feed.next + 50
        eventually(what, lambda: len(counts.poll()) >= wanted)

    agent("kill", 0)
    await_catching_up("counting goes on without agent 0")
    agent("start", 0)

    first.kill()
    await_catching_up("counting goes on in the second instance alone")

    second.kill()
    agent("kill", 1)
    third = start_instance()
    await_catching_up("counting goes on in a new instance, without agent 1")
    assert set(third.said("restored")) == {"regions", "counts"}
    agent("start", 1)

    clicks = range(feed.stop())
    writer.flush()
    eventually("every click is counted", lambda: len(counts.poll()) >= len(clicks))
    third.stop()
    check(clicks)


run(main)
