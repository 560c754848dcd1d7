"""What every refusal must do."""

import pytest

import migration


def assert_refused(source, out, cause, **arguments):
    with pytest.raises(migration.MigrationError, match=cause) as caught:
        migration.convert(source, out, **arguments)
    assert caught.value.remedy
    assert not out.exists()
    assert not list(out.parent.glob(".keras-migrate-*"))
