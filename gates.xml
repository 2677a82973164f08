<?xml version='1.0' encoding='UTF-8'?>
<gating:Gating-ML xmlns:gating="http://www.isac-net.org/std/Gating-ML/v2.0/gating" xmlns:data-type="http://www.isac-net.org/std/Gating-ML/v2.0/datatypes" xmlns:transforms="http://www.isac-net.org/std/Gating-ML/v2.0/transformations">
  <transforms:transformation transforms:id="logicle">
    <transforms:logicle transforms:T="262144" transforms:W="0.5" transforms:M="4.5" transforms:A="0"/>
  </transforms:transformation>
  <transforms:transformation transforms:id="asinh">
    <transforms:fasinh transforms:T="262144" transforms:M="4" transforms:A="1"/>
  </transforms:transformation>
  <transforms:transformation transforms:id="log">
    <transforms:flog transforms:T="262144" transforms:M="5"/>
  </transforms:transformation>
  <transforms:transformation transforms:id="ratio">
    <transforms:fratio transforms:A="2" transforms:B="100" transforms:C="-50">
      <data-type:fcs-dimension data-type:name="FSC-A"/>
      <data-type:fcs-dimension data-type:name="FSC-H"/>
    </transforms:fratio>
  </transforms:transformation>
  <transforms:spectrumMatrix transforms:id="spill">
    <transforms:fluorochromes>
      <data-type:fcs-dimension data-type:name="CD3"/>
      <data-type:fcs-dimension data-type:name="CD4"/>
      <data-type:fcs-dimension data-type:name="CD8"/>
      <data-type:fcs-dimension data-type:name="CD69"/>
      <data-type:fcs-dimension data-type:name="Zombie"/>
    </transforms:fluorochromes>
    <transforms:detectors>
      <data-type:fcs-dimension data-type:name="FL1-A"/>
      <data-type:fcs-dimension data-type:name="FL2-A"/>
      <data-type:fcs-dimension data-type:name="FL3-A"/>
      <data-type:fcs-dimension data-type:name="FL4-A"/>
      <data-type:fcs-dimension data-type:name="FL5-A"/>
    </transforms:detectors>
    <transforms:spectrum>
      <transforms:coefficient transforms:value="1.0"/>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.0"/>
    </transforms:spectrum>
    <transforms:spectrum>
      <transforms:coefficient transforms:value="0.1"/>
      <transforms:coefficient transforms:value="1.0"/>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.0"/>
    </transforms:spectrum>
    <transforms:spectrum>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.1"/>
      <transforms:coefficient transforms:value="1.0"/>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.0"/>
    </transforms:spectrum>
    <transforms:spectrum>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.1"/>
      <transforms:coefficient transforms:value="1.0"/>
      <transforms:coefficient transforms:value="0.0"/>
    </transforms:spectrum>
    <transforms:spectrum>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.0"/>
      <transforms:coefficient transforms:value="0.1"/>
      <transforms:coefficient transforms:value="1.0"/>
    </transforms:spectrum>
  </transforms:spectrumMatrix>
  <gating:RectangleGate gating:id="cells">
    <gating:dimension gating:compensation-ref="uncompensated" gating:min="70000.0">
      <data-type:fcs-dimension data-type:name="FSC-A"/>
    </gating:dimension>
  </gating:RectangleGate>
  <gating:PolygonGate gating:id="polygon" gating:parent_id="cells">
    <gating:dimension gating:compensation-ref="FCS" gating:transformation-ref="logicle">
      <data-type:fcs-dimension data-type:name="FL1-A"/>
    </gating:dimension>
    <gating:dimension gating:compensation-ref="FCS" gating:transformation-ref="logicle">
      <data-type:fcs-dimension data-type:name="FL2-A"/>
    </gating:dimension>
    <gating:vertex>
      <gating:coordinate data-type:value="0.1"/>
      <gating:coordinate data-type:value="0.1"/>
    </gating:vertex>
    <gating:vertex>
      <gating:coordinate data-type:value="0.7"/>
      <gating:coordinate data-type:value="0.15"/>
    </gating:vertex>
    <gating:vertex>
      <gating:coordinate data-type:value="0.68"/>
      <gating:coordinate data-type:value="0.9"/>
    </gating:vertex>
  </gating:PolygonGate>
  <gating:EllipsoidGate gating:id="ellipse" gating:parent_id="cells">
    <gating:dimension gating:compensation-ref="FCS" gating:transformation-ref="logicle">
      <data-type:fcs-dimension data-type:name="FL1-A"/>
    </gating:dimension>
    <gating:dimension gating:compensation-ref="FCS" gating:transformation-ref="logicle">
      <data-type:fcs-dimension data-type:name="FL2-A"/>
    </gating:dimension>
    <gating:mean>
      <gating:coordinate data-type:value="0.65"/>
      <gating:coordinate data-type:value="0.66"/>
    </gating:mean>
    <gating:covarianceMatrix>
      <gating:row>
        <gating:entry data-type:value="0.0002"/>
        <gating:entry data-type:value="0.0001"/>
      </gating:row>
      <gating:row>
        <gating:entry data-type:value="0.0001"/>
        <gating:entry data-type:value="0.0003"/>
      </gating:row>
    </gating:covarianceMatrix>
    <gating:distanceSquare data-type:value="2"/>
  </gating:EllipsoidGate>
  <gating:RectangleGate gating:id="by_dye" gating:parent_id="cells">
    <gating:dimension gating:compensation-ref="spill" gating:transformation-ref="asinh" gating:min="0.2" gating:max="0.7">
      <data-type:fcs-dimension data-type:name="CD4"/>
    </gating:dimension>
  </gating:RectangleGate>
  <gating:RectangleGate gating:id="logarithm" gating:parent_id="cells">
    <gating:dimension gating:compensation-ref="FCS" gating:transformation-ref="log" gating:max="0.25">
      <data-type:fcs-dimension data-type:name="FL4-A"/>
    </gating:dimension>
  </gating:RectangleGate>
  <gating:RectangleGate gating:id="seconds" gating:parent_id="cells">
    <gating:dimension gating:compensation-ref="uncompensated" gating:min="2.005" gating:max="7.505">
      <data-type:fcs-dimension data-type:name="Time"/>
    </gating:dimension>
  </gating:RectangleGate>
  <gating:RectangleGate gating:id="by_ratio" gating:parent_id="cells">
    <gating:dimension gating:compensation-ref="uncompensated" gating:min="2.1" gating:max="2.2">
      <data-type:new-dimension data-type:transformation-ref="ratio"/>
    </gating:dimension>
  </gating:RectangleGate>
  <gating:QuadrantGate gating:id="quadrants" gating:parent_id="cells">
    <gating:divider gating:id="d2" gating:compensation-ref="FCS" gating:transformation-ref="logicle">
      <data-type:fcs-dimension data-type:name="FL2-A"/>
      <gating:value>0.25</gating:value>
    </gating:divider>
    <gating:divider gating:id="d3" gating:compensation-ref="FCS" gating:transformation-ref="logicle">
      <data-type:fcs-dimension data-type:name="FL3-A"/>
      <gating:value>0.25</gating:value>
    </gating:divider>
    <gating:Quadrant gating:id="high">
      <gating:position gating:divider_ref="d2" gating:location="0.5"/>
      <gating:position gating:divider_ref="d3" gating:location="0.5"/>
    </gating:Quadrant>
    <gating:Quadrant gating:id="mixed">
      <gating:position gating:divider_ref="d2" gating:location="0.125"/>
      <gating:position gating:divider_ref="d3" gating:location="0.5"/>
    </gating:Quadrant>
  </gating:QuadrantGate>
  <gating:RectangleGate gating:id="child" gating:parent_id="mixed">
    <gating:dimension gating:compensation-ref="uncompensated" gating:max="30000.0">
      <data-type:fcs-dimension data-type:name="SSC-A"/>
    </gating:dimension>
  </gating:RectangleGate>
  <gating:BooleanGate gating:id="either" gating:parent_id="cells">
    <gating:or>
      <gating:gateReference gating:ref="ellipse"/>
      <gating:gateReference gating:ref="seconds"/>
    </gating:or>
  </gating:BooleanGate>
  <gating:BooleanGate gating:id="only" gating:parent_id="cells">
    <gating:and>
      <gating:gateReference gating:ref="polygon"/>
      <gating:gateReference gating:ref="seconds" gating:use-as-complement="true"/>
    </gating:and>
  </gating:BooleanGate>
  <gating:BooleanGate gating:id="outside" gating:parent_id="cells">
    <gating:not>
      <gating:gateReference gating:ref="polygon"/>
    </gating:not>
  </gating:BooleanGate>
</gating:Gating-ML>
