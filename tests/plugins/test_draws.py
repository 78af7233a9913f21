from neuroevo_plugins.weights.draws import uniform_pair


def test_the_draws_are_the_published_words_of_splitmix64():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    for index, word in enumerate(published):
        assert uniform_pair(1234567, index) == tuple(half / 2**32 for half in divmod(word, 2**32))
