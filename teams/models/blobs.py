from django.db import models

from sandbox.files import Files, unpack


class Blob(models.Model):
    """A blob holds bytes under their SHA-256: packed files, a prompt or a picture."""

    digest = models.CharField(max_length=64, primary_key=True)
    data = models.BinaryField()

    def files(self) -> Files:
        return unpack(bytes(self.data))

    def text(self) -> str:
        return bytes(self.data).decode()
