"""A refusal advises only what the user can do."""

from ..reference import random_network


def test_cosim_takes_the_flags_that_a_refusal_of_its_data_names(cli, tmp_path):
    random_network((3, 1)).save("net.json")
    (tmp_path / "x.csv").write_text("a,0,b\n1,0,1\n0,1,1\n")
    assert "--header" in cli("cosim", "net.json", "--data", "x.csv").refusal()
    result = cli("cosim", "net.json", "--data", "x.csv", "--header", "--vectors", 1, "--json")
    assert result.json()["vectors"] == 3
    assert "give it too" in cli("cosim", "net.json", "--no-header").refusal()


def test_an_image_for_a_core_that_takes_none(cli):
    random_network((3, 1)).save("net.json")
    refusal = cli(
        "export", "net.json", "-o", "out", "--image-only", "--arch", "pipelined"
    ).refusal()
    assert refusal == "only a folded core takes a load image; leave out --arch pipelined"
