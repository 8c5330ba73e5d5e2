"""The deformable part model of Felzenszwalb, Girshick, McAllester and Ramanan (TPAMI 2010).

Arrays are indexed (row, column, channel). Positions, anchors and displacements are (x, y).
"""
