import unittest

from scores import median


class MedianTest(unittest.TestCase):
    def test_odd_count(self):
        self.assertEqual(median([9, 1, 5]), 5)

    def test_even_count(self):
        self.assertEqual(median([8, 2, 4, 6]), 5)
