"""Where scripts from 2021 find the callbacks of lope.air.integrations."""
