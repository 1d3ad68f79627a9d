"""One chorus in several styles, each in its own file: python chorus_styles.py"""

from punchin.bridge.arrange import Song

CHORUS = """
Leave the porch light burning
I am one more hill away
"""

for style in ("rock", "dance", "ballad"):
    # Leave out the model to use DiffRhythm+. With one seed for all, only the style differs.
    song = Song(model="sketch", bpm=112, seed=3, style=style)
    song.section("Chorus", bars=4, lyrics=CHORUS)
    print(song.arrange(f"chorus-{style}.wav").files[0])
