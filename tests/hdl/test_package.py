"""The files around an exported core."""

from threshnet.hdl import export

from ..reference import random_network

NETWORK = random_network((13, 4, 3))


def test_another_export_removes_only_what_the_first_one_wrote(tmp_path):
    other = export(NETWORK, tmp_path, name="net2", loadable=True).files
    assert export(NETWORK, tmp_path, name="net", loadable=True).image.exists()
    (mine := tmp_path / "net_top.v").write_text("mine")
    again = export(NETWORK, tmp_path, name="net", arch="combinational")
    assert set(tmp_path.iterdir()) == {*again.files, *other, mine}
    assert again.image is None
    # This one is not the export's, so it stays.
    (bitstream := tmp_path / "net.bin").write_bytes(b"mine")
    export(NETWORK, tmp_path, name="net", arch="combinational")
    assert bitstream.exists()
